//! `installer explain`.

use anyhow::Result;
use include_dir::{Dir, include_dir};
use serde_json::json;

use super::globals::{Exit, Globals};
use crate::finding::{BadInput, EXPLANATIONS, Explanation, Finding, Id};
use crate::text::{closest, list, wrap};
use crate::ui::Printer;

static MANUAL: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/docs");

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  installer explain dns.api-name\n  installer explain inventory")]
pub struct Args {
    /// A finding's id, such as dns.api-name, or a page of the manual. Without one, all are listed
    id: Option<String>,
}

fn pages() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    let files = MANUAL.entries().iter().filter_map(|entry| entry.as_file());
    files.filter_map(|file| Some((file.path().to_str()?.strip_suffix(".md")?, file.contents_utf8()?)))
}

fn show(printer: Printer, text: &str, Explanation { id, title, explanation, fix, .. }: &Explanation) {
    let json = json!({"event": "explanation", "id": id, "title": title, "explanation": explanation, "fix": fix});
    printer.result(text, json);
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let Some(typed) = &args.id else {
        let width = EXPLANATIONS.iter().map(|entry| entry.id.len()).max().unwrap_or(0);
        for group in EXPLANATIONS.chunk_by(|a, b| a.group == b.group) {
            printer.text(group[0].group);
            group.iter().for_each(|entry| show(printer, &format!("  {:width$}  {}", entry.id, entry.title), entry));
            printer.text("");
        }
        printer.text(&format!("Pages of the manual: {}.\n", list(pages().map(|(name, _)| name), 50)));
        printer.text("`installer explain ID` says more about one id, and `installer explain PAGE` prints a page.");
        return Ok(Exit::DONE);
    };
    if let Some((page, text)) = pages().find(|(name, _)| *name == typed.trim_end_matches(".md")) {
        printer.result(text.trim_end(), json!({"event": "page", "page": page, "text": text}));
        return Ok(Exit::DONE);
    }
    let entry = find(typed)?;
    let text = format!("{}: {}\n\n{}\n\nFix: {}", entry.id, entry.title, entry.explanation, entry.fix);
    show(printer, &wrap(&text, Printer::width(false).unwrap_or(100).min(100), "").join("\n"), entry);
    Ok(Exit::DONE)
}

/// Takes an id as it is printed too: `error[dns.api-name]:`.
fn find(typed: &str) -> Result<&'static Explanation, BadInput> {
    let id = typed.rsplit('[').next().unwrap_or(typed).trim().trim_end_matches([']', ':']).to_lowercase();
    Id::from(id.clone()).explanation().ok_or_else(|| {
        let names = EXPLANATIONS.iter().map(|entry| entry.id).chain(pages().map(|(name, _)| name));
        let related = list(names.clone().filter(|known| !id.is_empty() && known.contains(&id)), 10);
        let fix = match closest(&id, names) {
            _ if !related.is_empty() => format!("Did you mean {related}?"),
            Some(likely) => format!("Did you mean {likely}?"),
            None => "Run `installer explain` alone for the list.".to_owned(),
        };
        Finding::error(Id::ExplainUnknownId, format!("there is no finding with the id `{typed}`")).fix(fix).into()
    })
}
