//! `installer explain`.

use anyhow::Result;
use serde_json::json;

use super::{Exit, Globals};
use crate::checks::explain;
use crate::diagnose::Entry;
use crate::finding::{BadInput, Finding};
use crate::text::{closest, list};

const WIDTH: usize = 100;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer explain dns.api-name")]
pub struct Args {
    /// A finding's id, such as dns.api-name. Without one, every id is listed
    id: Option<String>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let json = |Entry { id, title, explanation, fix }: &Entry| json!({"event": "explanation", "id": id, "title": title, "explanation": explanation, "fix": fix});
    if let Some(id) = &args.id {
        let entry = find(id)?;
        let fix = wrap(&format!("Fix: {}", entry.fix));
        printer.result(&format!("{}: {}\n\n{}\n\n{fix}", entry.id, entry.title, wrap(entry.explanation)), json(entry));
        return Ok(Exit::DONE);
    }
    let width = explain::all().iter().map(|entry| entry.id.len()).max().unwrap_or(0);
    for (heading, entries) in explain::groups() {
        printer.text(heading);
        entries
            .iter()
            .for_each(|entry| printer.result(&format!("  {:width$}  {}", entry.id, entry.title), json(entry)));
        printer.text("");
    }
    printer.text("`installer explain ID` says more about one.");
    Ok(Exit::DONE)
}

/// Takes an id as it is printed too: `error[dns.api-name]:`.
fn find(typed: &str) -> Result<&'static Entry, BadInput> {
    let id = typed.rsplit('[').next().unwrap_or(typed).trim().trim_end_matches([']', ':']).to_lowercase();
    let all = explain::all();
    all.iter().copied().find(|entry| entry.id == id).ok_or_else(|| {
        let ids = all.iter().map(|entry| entry.id);
        let related = list(ids.clone().filter(|known| !id.is_empty() && known.contains(&id)), 10);
        let fix = match closest(&id, ids) {
            _ if !related.is_empty() => format!("Did you mean {related}?"),
            Some(likely) => format!("Did you mean {likely}?"),
            None => "Run `installer explain` alone for the list.".to_owned(),
        };
        Finding::error("explain.unknown-id", format!("there is no finding with the id `{typed}`")).fix(fix).into()
    })
}

fn wrap(text: &str) -> String {
    crate::text::wrap(text, WIDTH, "").join("\n")
}
