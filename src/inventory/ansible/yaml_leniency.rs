//! What Ansible's YAML parser accepts and a strict one does not. Spaces are added, so no line moves.

use saphyr_parser::ScanError;

/// Deeper than any block around it. Inside brackets and quotes, indentation means nothing.
const INDENT: usize = 80;

/// `None` if the error is a real one.
pub fn mend(text: &mut String, error: &ScanError) -> Option<()> {
    let start: usize = text.split_inclusive('\n').take(error.marker().line().saturating_sub(1)).map(str::len).sum();
    let at = start + text[start..].char_indices().nth(error.marker().col())?.0;
    let indent = " ".repeat(INDENT);
    match error.info() {
        "comments must be separated from other tokens by whitespace" if text[at..].starts_with('#') => {
            text.insert(at, ' ')
        }
        "invalid indentation" | "invalid indentation in flow construct" if !text[start..].starts_with(&indent) => {
            text.insert_str(start, &indent);
        }
        "invalid indentation in quoted scalar" => {
            let quoted = at..at + quoted_length(&text[at..])?;
            let scalar = Some(&text[quoted.clone()]).filter(|scalar| !scalar.contains(&indent))?;
            text.replace_range(quoted, &scalar.replace('\n', &format!("\n{indent}")));
        }
        _ => return None,
    }
    Some(())
}

/// Up to the closing quote of the scalar that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let mut chars = text.char_indices().peekable();
    let (_, quote) = chars.next()?;
    loop {
        match chars.next()? {
            (_, '\\') if quote == '"' => drop(chars.next()),
            (_, '\'') if quote == '\'' && chars.next_if(|(_, next)| *next == '\'').is_some() => {}
            (at, closing) if closing == quote => return Some(at),
            _ => {}
        }
    }
}
