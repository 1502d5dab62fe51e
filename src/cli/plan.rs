//! `installer plan`.

use anyhow::Result;

use super::globals::{Exit, Globals};
use crate::inventory::{self, Source};
use crate::ops::Inputs;
use crate::plan::{self, Format};
use crate::playbook;
use crate::text::printable;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer plan -i site.toml
  installer plan -i site.toml --format dot | dot -Tsvg > plan.svg")]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// The format of the plan [default: text, or json with --output json]
    #[arg(long, value_enum)]
    format: Option<Format>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let loaded = inventory::load(&args.source)?;
    let playbooks = playbook::load(loaded.cluster.site.playbooks.as_deref())?;
    let inputs = Inputs::read(loaded.cluster)?;
    let plan = plan::compile(&inputs.cluster, &playbooks, &inputs.templates)?;
    printer.remarks(&[loaded.findings, loaded.needs_consent].concat());
    let format = args.format.unwrap_or(if printer.is_json() { Format::Json } else { Format::Text });
    let rendered = plan::render(&plan, format);
    match format {
        Format::Json => printer.document(&rendered),
        _ if printer.is_json() => printer.json(serde_json::json!({"event": "plan", "text": rendered})),
        _ => printer.document(&printable(&rendered)),
    }
    Ok(Exit::DONE)
}
