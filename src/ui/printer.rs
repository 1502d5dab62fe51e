//! Text or JSON, with foreign text made harmless.

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use serde::Serialize;

use crate::event::Event;
use crate::finding::{Finding, Id};
use crate::text::printable;

/// Why stdout stopped taking text. A run carries on without it, since stopping halfway would do more harm.
static STDOUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One object a line, each with `event`
    Json,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Printer {
    pub format: Format,
}

impl Printer {
    /// The columns of stdout or stderr, where that is a terminal.
    pub fn width(of_stderr: bool) -> Option<usize> {
        let terminal = if of_stderr { console::Term::stderr() } else { console::Term::stdout() };
        terminal.size_checked().map(|(_, columns)| usize::from(columns).max(40))
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// A result: `text` for people, or `json` (an object with `event`) for programs.
    pub fn result(&self, text: &str, json: impl Serialize) {
        self.text(text);
        self.json(json);
    }

    /// Lines for people on stdout. JSON output leaves them out.
    pub fn text(&self, text: &str) {
        self.styled(&printable(text));
    }

    /// An object with `event` for programs on stdout. Text output leaves it out.
    pub fn json(&self, value: impl Serialize) {
        if self.is_json()
            && let Ok(line) = serde_json::to_string(&value)
        {
            self.document(&format!("{line}\n"));
        }
    }

    /// A document such as a kubeconfig, exactly as it is, in either format.
    pub fn document(&self, text: &str) {
        Self::to_stdout(|| io::stdout().write_all(text.as_bytes()));
    }

    /// Everything for stdout goes through here. Nothing follows a failure, so the output has no hole in it.
    pub fn to_stdout(write: impl FnOnce() -> io::Result<()>) {
        if STDOUT_FAILURE.get().is_none()
            && let Err(error) = write().and_then(|()| io::stdout().flush())
        {
            STDOUT_FAILURE.get_or_init(|| error);
        }
    }

    /// The output that was lost, if any. A reader that has gone away, such as `head`, has lost nothing.
    pub fn lost_output() -> Option<Finding> {
        let error = STDOUT_FAILURE.get().filter(|error| error.kind() != ErrorKind::BrokenPipe)?;
        Some(Finding::error(Id::OutputUnwritable, format!("cannot write to standard output: {error}")))
    }

    /// A line of progress, on stderr.
    pub fn progress(&self, text: &str) {
        let _ = writeln!(io::stderr(), "{}", printable(text));
    }

    /// Findings as a result, on stdout.
    pub fn findings(&self, findings: &[Finding]) {
        for finding in findings {
            match self.format {
                Format::Text => self.styled(&super::finding::render(finding, false, Self::width(false))),
                Format::Json => self.json(Event::Finding(finding.clone())),
            }
        }
    }

    /// Findings that are not the command's result. As text they go to stderr, to keep a piped document clean.
    pub fn remarks(&self, findings: &[Finding]) {
        if self.is_json() {
            return self.findings(findings);
        }
        for finding in findings {
            let _ = writeln!(io::stderr(), "{}", super::finding::render(finding, true, Self::width(true)));
        }
    }

    /// Text whose foreign parts are already printable.
    pub(super) fn styled(&self, text: &str) {
        if self.format == Format::Text {
            self.document(&format!("{text}\n"));
        }
    }
}
