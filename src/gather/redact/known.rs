//! Texts to mask wherever they appear: as they are, and as JSON, base64 and URLs spell them.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::secret::Secret;

#[derive(Clone, Default)]
pub(super) struct Known {
    texts: BTreeSet<String>,
    /// Whether a word is left alone inside a longer one.
    has_whole_words: bool,
    searcher: OnceLock<AhoCorasick>,
}

/// Whether it could as well be a part of an ordinary sentence.
pub(super) fn is_word(text: &str) -> bool {
    text.len() < 16 && text.chars().skip(1).all(|c| c.is_ascii_lowercase() || " -".contains(c))
}

impl Known {
    pub fn of_whole_words() -> Self {
        Self { has_whole_words: true, ..Self::default() }
    }

    pub fn add(&mut self, text: &str) {
        self.texts.insert(text.to_owned());
        self.searcher.take();
    }

    pub fn forget(&mut self, texts: &BTreeSet<String>) {
        self.texts.retain(|text| !texts.contains(text));
        self.searcher.take();
    }

    pub fn masked(&self, text: &str) -> String {
        let searcher = self.searcher.get_or_init(|| {
            let all: BTreeSet<String> = self.texts.iter().flat_map(|text| spellings(text)).collect();
            AhoCorasick::new(all).expect("fewer patterns than an automaton has states")
        });
        let is_letter = |c: Option<char>| c.is_some_and(|c| c.is_ascii_alphabetic());
        let mut spans: Vec<_> = searcher.find_overlapping_iter(text).map(|found| found.range()).collect();
        spans.retain(|span| {
            let is_inside = is_letter(text[..span.start].chars().last()) || is_letter(text[span.end..].chars().next());
            !(self.has_whole_words && is_inside && is_word(&text[span.clone()]))
        });
        spans.sort_by_key(|span| span.start);
        let (mut masked, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                masked.extend([&text[done..span.start], Secret::MASK]);
            }
            done = done.max(span.end);
        }
        masked + &text[done..]
    }
}

fn spellings(text: &str) -> [String; 4] {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let json = Value::from(text).to_string();
    [
        text.to_owned(),
        json[1..json.len() - 1].to_owned(),
        BASE64_STANDARD_NO_PAD.encode(text),
        utf8_percent_encode(text, RESERVED).to_string(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_every_spelling_and_leaves_nothing_of_two_that_overlap() {
        let mut known = Known::of_whole_words();
        ["p@ss\"word", "abc123", "123xyz", "sesame"].iter().for_each(|text| known.add(text));
        let masked = known.masked(r#"p@ss"word p@ss\"word cEBzcyJ3b3Jk p%40ss%22word abc123xyz sesame sesames"#);
        assert_eq!(masked, format!("{} sesames", [Secret::MASK; 6].join(" ")));
    }
}
