//! Lists, plurals and paragraphs.

/// Joins at most `most` items with commas and counts the rest.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// `1 host`, `2 hosts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lines after the first start with `hanging`. No word is split, so that a path or a flag can be copied.
pub fn wrap(text: &str, width: usize, hanging: &str) -> Vec<String> {
    let options = textwrap::Options::new(width).subsequent_indent(hanging).break_words(false);
    textwrap::wrap(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        .into_iter()
        .map(Into::into)
        .collect()
}

pub fn last_lines(text: &str, most: usize) -> String {
    let lines: Vec<&str> = text.trim().lines().collect();
    lines[lines.len().saturating_sub(most)..].join("\n")
}
