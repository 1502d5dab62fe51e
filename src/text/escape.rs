//! Keeping text as text in a terminal, a shell and a URL.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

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

/// One segment of a path, or one value of a query. Receipts in installed clusters hold paths in this spelling.
pub fn url_escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_stay_text() {
        assert_eq!(printable("a\x1b[2Jb\r\n"), "a\\u{1b}[2Jb\\r\n");
    }

    #[test]
    fn a_path_is_spelled_as_in_stored_receipts() {
        assert_eq!(url_escape("system:a.b_c-d/e~f é"), "system:a.b_c-d%2Fe%7Ef%20%C3%A9");
    }

    #[test]
    fn bash_reads_a_quoted_word_back_unchanged() {
        let word = "a b'$(id)`id`\\\n\"!*";
        let script = format!("printf %s {}", quote(word));
        let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
        assert_eq!(output.stdout, word.as_bytes());
    }
}
