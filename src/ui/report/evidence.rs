//! The gathered files, each folded away, and what was left out.

use indexmap::IndexMap;

use super::html::escape;
use crate::gather::Gathered;
use crate::text::count;

/// The page must stay quick to open. The bundle has the rest.
const MOST_OF_A_FILE: usize = 16 << 10;
const MOST_IN_ALL: usize = 3 << 20;

pub(super) fn section(gathered: &Gathered) -> String {
    let files = gathered.files().iter().filter(|(path, _)| !path.contains("/certificates/"));
    let share = (MOST_IN_ALL / gathered.files().len().max(1) * 4).min(MOST_OF_A_FILE);
    let mut directories: IndexMap<String, Vec<String>> = IndexMap::new();
    let mut total = 0;
    for (path, text) in files {
        let depth = if path.starts_with("cluster/") { 1 } else { 2 };
        let mut parts = path.splitn(depth + 1, '/');
        let directory = parts.by_ref().take(depth).collect::<Vec<_>>().join("/");
        let shown = excerpt(path, text, if total < MOST_IN_ALL { share } else { 0 });
        total += shown.len();
        let size = count(text.lines().count(), "line");
        let size =
            if shown.len() < text.len() { format!("{size}, shown in part; the bundle has them all") } else { size };
        let (name, content) = (escape(parts.next().unwrap_or_default()), format!("<pre>{}</pre>", escape(shown)));
        directories.entry(directory).or_default().push(folded(&name, &size, &content));
    }
    let directory = |(name, files): (String, Vec<String>)| {
        folded(&(escape(&name) + "/"), &count(files.len(), "file"), &files.concat())
    };
    let directories: String = directories.into_iter().map(directory).collect();
    let items: String = gathered.left_out().iter().map(|line| format!("<li>{}</li>", escape(line))).collect();
    let left_out = if items.is_empty() { items } else { format!("<h3>Left out</h3><ul>{items}</ul>") };
    format!("<section><h2>Evidence</h2>{directories}{left_out}</section>")
}

/// Each argument is HTML already.
fn folded(name: &str, size: &str, content: &str) -> String {
    format!(r#"<details><summary>{name} <span class="dim">{size}</span></summary>{content}</details>"#)
}

/// Whole lines: the end of a log, and the beginning of anything else.
fn excerpt<'a>(path: &str, text: &'a str, most: usize) -> &'a str {
    if text.len() <= most {
        text
    } else if path.ends_with(".log") {
        text[text.ceil_char_boundary(text.len() - most)..].split_once('\n').map_or("", |(_, lines)| lines)
    } else {
        text[..text.floor_char_boundary(most)].rsplit_once('\n').map_or("", |(lines, _)| lines)
    }
}
