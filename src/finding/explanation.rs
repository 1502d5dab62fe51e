//! What each id means, read from `docs/checks.md`.

use std::sync::LazyLock;

use serde::Serialize;

use super::id::Id;

#[derive(Serialize)]
pub struct Explanation {
    pub id: &'static str,
    /// The heading that it is listed under.
    #[serde(skip)]
    pub group: &'static str,
    pub title: &'static str,
    pub explanation: &'static str,
    pub fix: &'static str,
}

pub static EXPLANATIONS: LazyLock<Vec<Explanation>> = LazyLock::new(|| {
    let groups = include_str!("../../docs/checks.md").split("\n## ").filter_map(|text| text.split_once('\n'));
    groups
        .flat_map(|(group, text)| text.split("\n### `").skip(1).filter_map(move |entry| parse(group, entry)))
        .collect()
});

fn parse(group: &'static str, entry: &'static str) -> Option<Explanation> {
    let (id, rest) = entry.split_once("`\n\n**")?;
    let (title, rest) = rest.split_once(".** ")?;
    let (explanation, fix) = rest.split_once("\n\nFix: ")?;
    Some(Explanation { id, group, title, explanation, fix: fix.trim_end() })
}

impl Id {
    pub fn explanation(&self) -> Option<&'static Explanation> {
        EXPLANATIONS.iter().find(|entry| entry.id == self.as_str())
    }

    pub fn title(&self) -> &'static str {
        self.explanation().map_or("", |entry| entry.title)
    }

    pub fn fix(&self) -> &'static str {
        self.explanation().map_or("", |entry| entry.fix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_docs_explain_every_id_once_and_each_fix_has_something_to_type_or_set() {
        let explained: Vec<&str> = EXPLANATIONS.iter().map(|entry| entry.id).collect();
        assert_eq!(explained, Id::ALL.iter().map(Id::as_str).collect::<Vec<_>>());
        let vague = EXPLANATIONS.iter().filter(|entry| !entry.fix.contains('`')).map(|entry| entry.id);
        assert_eq!(vague.collect::<Vec<_>>(), [""; 0]);
    }
}
