//! What every command is given, and what it returns.

use std::path::PathBuf;

use crate::ui::{Format, Printer};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Globals {
    /// Where journals, reports and evidence are kept [default: ~/.local/state/installer]
    #[arg(long, global = true, env = "INSTALLER_STATE_DIR", value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// The format of the results on stdout
    #[arg(long, global = true, value_enum, default_value_t)]
    pub output: Format,
    /// Show each call to a host or the API on stderr. Twice: also its commands and connections
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

impl Globals {
    pub fn printer(&self) -> Printer {
        Printer { format: self.output }
    }

    pub fn state_dir(&self) -> PathBuf {
        self.state_dir.clone().unwrap_or_else(crate::store::default_state_dir)
    }
}

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Exit(pub u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const FAILED: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    pub const REFUSED: Self = Self(3);
    pub const INTERRUPTED: Self = Self(130);
}
