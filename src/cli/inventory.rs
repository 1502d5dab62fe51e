//! `installer inventory`.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::globals::{Exit, Globals};
use crate::event::Event;
use crate::finding::Id;
use crate::inventory::{self, Examined, Loss, Source, VariableUse, schema, summary};
use crate::ui::Printer;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer inventory check -i hosts.ini
  installer inventory convert -i hosts.ini > site.toml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Print groups, hosts and variables as `ansible-inventory --list` does
    List(Shown),
    /// Report every mistake, and what becomes of each Ansible variable
    Check {
        #[command(flatten)]
        source: Source,
        /// Give each variable a line of its own
        #[arg(long)]
        all: bool,
    },
    /// Print the same cluster as commented TOML
    Convert(Shown),
    /// Print the JSON Schema of the TOML inventory, for editors
    Schema,
}

#[derive(Debug, clap::Args)]
struct Shown {
    #[command(flatten)]
    source: Source,
    /// Print passwords, hashes and tokens instead of a mask
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum AccountEvent<'a> {
    Variable(&'a VariableUse),
    Loss(&'a Loss),
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    match args.command {
        Command::List(Shown { source, show_secrets }) => {
            let (listing, warnings) = inventory::list(&source, show_secrets)?;
            printer.remarks(&warnings);
            match printer.is_json() {
                true => printer.json(json!({ "event": "inventory", "inventory": listing })),
                false => printer.document(&format!("{listing:#}\n")),
            }
        }
        Command::Check { source, all } => check(inventory::examine(&source)?, all, printer)?,
        Command::Convert(Shown { source, show_secrets }) => {
            let (text, warnings) = inventory::convert(&source, show_secrets)?;
            printer.remarks(&warnings);
            match printer.is_json() {
                true => printer.json(json!({ "event": "converted", "toml": text })),
                false => printer.document(&text),
            }
        }
        Command::Schema => printer.document(&schema::json()),
    }
    Ok(Exit::DONE)
}

fn check(Examined { account, result, .. }: Examined, all: bool, printer: Printer) -> Result<()> {
    if let Some(account) = &account {
        printer.text(&if all { summary::every_variable(account) } else { summary::variables(account) });
        account.variables.iter().for_each(|variable| printer.json(AccountEvent::Variable(variable)));
        account.losses.iter().for_each(|loss| printer.json(AccountEvent::Loss(loss)));
    }
    let mut loaded = result?;
    if printer.is_json() {
        loaded.findings.append(&mut loaded.needs_consent);
    } else {
        // The table above has said it.
        loaded.findings.retain(|finding| finding.id != Id::InventoryIgnored);
    }
    printer.findings(&loaded.findings);
    printer.result(&summary::cluster(&loaded.cluster), Event::ended(true));
    Ok(())
}
