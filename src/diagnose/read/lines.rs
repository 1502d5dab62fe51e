//! Lines as people paste them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnose::object::regex;

/// A line of `kubectl describe`, split where it has the form `Key: value`.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub indent: usize,
    pub key: &'a str,
    pub value: &'a str,
}

/// The words of a path that may name a pod, its namespace or its container.
pub(super) fn hints(path: &str) -> Vec<String> {
    let mut stem = path;
    for suffix in [".gz", ".log", ".txt", ".previous", "-previous", "-logs", "-log"] {
        stem = stem.strip_suffix(suffix).unwrap_or(stem);
    }
    let words = stem.rsplit('/').take(6).flat_map(|part| part.split('_'));
    words.filter(|word| !word.is_empty() && *word != "-").map(str::to_owned).collect()
}

/// Undoes what terminals, editors and Markdown do to text.
pub(super) fn tidy(text: &str) -> Cow<'_, str> {
    static NOISE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\r\n?|\x1b\[[0-9;]*m|\u{feff}|\u{a0}|```+|(?m:^~~~+[a-z]*$)"));
    static QUOTING: LazyLock<Regex> = LazyLock::new(|| regex(r"\n(?:> ?)+"));
    let text = NOISE.replace_all(text, |found: &regex::Captures| match found[0].as_bytes()[0] {
        b'\r' => "\n",
        b'`' | b'~' => "\n```\n",
        0xc2 => " ",
        _ => "",
    });
    if !text.starts_with('>') && !QUOTING.is_match(&text) {
        return text;
    }
    Cow::Owned(QUOTING.replace_all(&format!("\n{text}"), "\n").into_owned())
}

/// The first line and the rest.
pub(super) fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

pub(super) fn indent_of(line: &str) -> usize {
    line.chars().take_while(|c| matches!(c, ' ' | '\t')).map(|c| if c == '\t' { 8 } else { 1 }).sum()
}
