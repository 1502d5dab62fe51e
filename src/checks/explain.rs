//! What every id means: the one source of `installer explain` and of the list in docs/checks.md.

use super::other_ids;
use crate::diagnose::{self, Entry};

/// Every id that the installer prints, under the heading of when it does.
pub fn groups() -> [(&'static str, Vec<&'static Entry>); 5] {
    [
        ("Before any change", super::entries().collect()),
        ("Verifying the cluster", diagnose::PROOFS.iter().collect()),
        ("After a failure", diagnose::catalog().iter().collect()),
        ("Reading the inventory", other_ids::INVENTORY.iter().collect()),
        ("Running a command", other_ids::COMMANDS.iter().collect()),
    ]
}

pub fn all() -> Vec<&'static Entry> {
    groups().into_iter().flat_map(|(_, entries)| entries).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --lib checks::explain -->\n";

    fn markdown() -> String {
        let entry = |entry: &&Entry| {
            format!("\n### `{}`\n\n**{}.** {}\n\nFix: {}\n", entry.id, entry.title, entry.explanation, entry.fix)
        };
        groups()
            .map(|(heading, entries)| format!("\n## {heading}\n{}", entries.iter().map(entry).collect::<String>()))
            .concat()
    }

    #[test]
    fn the_docs_list_what_explain_says() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/checks.md");
        let docs = fs_err::read_to_string(&path).unwrap();
        let expected = format!("{}{MARK}{}", docs.split_once(MARK).unwrap().0, markdown());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs_err::write(path, expected).unwrap();
        } else {
            assert!(docs == expected, "docs/checks.md is out of date: {MARK}");
        }
    }

    #[test]
    fn every_id_in_the_source_is_explained_once() {
        let known: BTreeSet<&str> = all().iter().map(|entry| entry.id).collect();
        assert_eq!(known.len(), all().len());
        let made = regex::Regex::new(
            r#"(?:error|warning|info|new|refuse)\(\s*(?:[\w:]+,\s*)?"([a-z]+\.[a-z0-9-]+)",|"(inventory\.[a-z0-9-]+)","#,
        )
        .unwrap();
        let (mut folders, mut unexplained) = (vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src")], BTreeSet::new());
        while let Some(path) = folders.pop() {
            if path.is_dir() {
                folders.extend(fs_err::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|ending| ending == "rs")
                && !path.to_string_lossy().contains("/tests")
            {
                let text = fs_err::read_to_string(&path).unwrap();
                let ids = made
                    .captures_iter(text.split("#[cfg(test)]\nmod tests {").next().unwrap())
                    .map(|found| found.extract::<1>().1[0]);
                unexplained.extend(ids.filter(|id| !known.contains(id)).map(str::to_owned));
            }
        }
        assert!(unexplained.is_empty(), "add {unexplained:?} to src/checks/other_ids.rs");
    }
}
