//! `installer diagnose`.

use std::path::PathBuf;

use anyhow::Result;

use super::globals::{Exit, Globals};
use crate::diagnose::diagnose;
use crate::event::Event;
use crate::gather::{Redactor, load_rules, read_evidence};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer diagnose evidence.tar.gz
  installer diagnose pods.yaml logs/")]
pub struct Args {
    /// A bundle, a directory, a log or a pasted report; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A file of your own log-pattern rules, or a directory of them
    #[arg(long, env = "INSTALLER_RULES", value_name = "PATH")]
    rules: Vec<PathBuf>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let bodies = read_evidence(&args.paths, &load_rules(&args.rules)?)?;
    let redactor = Redactor::default();
    let findings: Vec<_> = bodies.iter().flat_map(diagnose).map(|finding| redactor.finding(finding)).collect();
    for evidence in &bodies {
        printer.progress(&format!("Read {}.", evidence.summary()));
    }
    printer.findings(&findings);
    if findings.is_empty() {
        printer.text("No known fault was found.");
    }
    printer.json(Event::ended(true));
    Ok(Exit::DONE)
}
