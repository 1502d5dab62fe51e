//! Small text helpers that every layer shares.

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (word.chars().count() / 3).max(2);
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The fix for an unknown name: the likely one, or else all that there are.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    match closest(word, candidates.clone()) {
        Some(likely) => format!("Did you mean `{likely}`?"),
        None => format!("Use one of: {}.", list(candidates, 20)),
    }
}

/// Joins at most `most` items with commas and counts the rest.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(most).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// The commonest value. Of equals, the first wins.
pub fn commonest<T: PartialEq + Clone>(values: &[T]) -> Option<T> {
    values.iter().rev().max_by_key(|value| values.iter().filter(|other| other == value).count()).cloned()
}

/// `1 host`, `2 hosts`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Makes control and direction-changing characters visible, so that foreign text cannot drive a
/// terminal. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// One word for bash, whatever it holds.
pub fn quote(word: impl AsRef<str>) -> String {
    format!("'{}'", word.as_ref().replace('\0', "").replace('\'', r"'\''"))
}

/// A line of bash that assigns an array.
pub fn bash_array(name: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
    let words: Vec<String> = values.into_iter().map(|value| quote(value.to_string())).collect();
    format!("{name}=({})\n", words.join(" "))
}

/// A file's text, from UTF-8 or from UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks::<2>();
        rest.is_empty().then(|| char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok())?
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes.as_ref()))
}

/// Lines after the first start with `hanging`.
pub fn wrap(words: &str, width: usize, hanging: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + 1 + word.len() <= width => *line += &format!(" {word}"),
            Some(_) => lines.push(format!("{hanging}{word}")),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_misses() {
        assert_eq!(closest("adress", ["address", "roles"]), Some("address"));
        assert_eq!(closest("colour", ["address", "roles"]), None);
    }

    #[test]
    fn escapes_stay_text() {
        assert_eq!(printable("a\x1b[2Jb\r\n"), "a\\u{1b}[2Jb\\r\n");
    }

    #[test]
    fn bash_reads_a_quoted_word_back_unchanged() {
        let word = "a b'$(id)`id`\\\n\"!*";
        let script = format!("printf %s {}", quote(word));
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        assert_eq!(output.stdout, word.as_bytes());
    }
}
