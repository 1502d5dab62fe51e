//! `installer init`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::globals::{Exit, Globals};
use crate::finding::{BadInput, Finding, Id};
use crate::inventory::starter::{self, Layout};
use crate::text::quote;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer init site.toml --domain example.com --masters 3 --nodes 5")]
pub struct Args {
    /// The file to create, or - for stdout
    #[arg(default_value = "cluster.toml")]
    file: PathBuf,
    #[command(flatten)]
    layout: Layout,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let file = Some(args.file.as_path()).filter(|file| *file != Path::new("-"));
    let (printer, text) = (globals.printer(), starter::inventory(&args.layout, file)?);
    if file.is_none() {
        printer.document(&text);
        return Ok(Exit::DONE);
    }
    let name = args.file.display().to_string();
    fs_err::File::create_new(&args.file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
        let finding = match error.kind() {
            ErrorKind::AlreadyExists => Finding::error(Id::InventoryUsage, format!("{name} exists already")),
            _ => Finding::error(Id::InventoryUsage, error.to_string()),
        };
        BadInput::from(finding.fix("Name another file: installer init FILE."))
    })?;
    let next = format!("Wrote {name}. Put your hosts in it, then run: installer preflight -i {}", quote(&name));
    printer.result(&next, json!({ "event": "written", "file": name }));
    Ok(Exit::DONE)
}
