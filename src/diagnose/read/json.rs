//! JSON as people paste it: cut off at either end, wrapped by a terminal, with `...` for what was left out.

use serde_json::{Map, Value};

use super::lines::first_line;

const DEEPEST: usize = 64;
/// A shorter line that ends inside a string was not wrapped; its string was cut off.
const NARROWEST_TERMINAL: usize = 72;

/// As much as makes sense, and its length. A fragment begins with a key, inside an object.
pub(super) fn parse(text: &str, is_fragment: bool) -> Option<(Value, usize)> {
    let mut parser = Parser { text, at: 0, is_lost: false };
    let value = if is_fragment { parser.members(0) } else { parser.value(0)? };
    let is_empty = value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty);
    (!is_empty).then_some((value, parser.at))
}

/// Undoes a string's escapes, and leaves those that it does not know.
pub(super) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, escaped)) = rest.split_once('\\') {
        plain.push_str(before);
        let coded = || char::from_u32(u32::from_str_radix(escaped.get(1..5)?, 16).ok()?);
        let (c, length) = match escaped.as_bytes().first() {
            Some(b'n') => ('\n', 1),
            Some(b't') => ('\t', 1),
            Some(b'r') => ('\r', 1),
            Some(byte @ (b'"' | b'\\' | b'/' | b'\'')) => (char::from(*byte), 1),
            Some(b'u') => coded().map_or(('\\', 0), |c| (c, 5)),
            _ => ('\\', 0),
        };
        plain.push(c);
        rest = &escaped[length..];
    }
    plain + rest
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    /// It met something that is no JSON, so everything that is open ends here.
    is_lost: bool,
}

impl Parser<'_> {
    /// The next token's first byte. Commas and ellipses count as space.
    fn peek(&mut self) -> Option<u8> {
        let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\n', ',', '.', '…']);
        let rest =
            ["[...]", "<snip>", "(...)"].iter().find_map(|gap| rest.strip_prefix(gap)).map_or(rest, str::trim_start);
        self.at = self.text.len() - rest.len();
        rest.bytes().next().filter(|_| !self.is_lost)
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let value = match self.peek().filter(|_| depth < DEEPEST) {
            Some(b'"') => Some(Value::String(self.string())),
            Some(b'{') => {
                self.at += 1;
                Some(self.members(depth))
            }
            Some(b'[') => {
                self.at += 1;
                let mut items = Vec::new();
                while !self.closes() {
                    items.extend(self.value(depth + 1));
                }
                Some(Value::Array(items))
            }
            Some(_) => self.literal(),
            None => None,
        };
        self.is_lost |= value.is_none();
        value
    }

    fn members(&mut self, depth: usize) -> Value {
        let mut members = Map::new();
        while !self.closes() {
            let start = self.at;
            let key = (self.peek() == Some(b'"')).then(|| self.string());
            let Some(key) = key.filter(|_| self.peek() == Some(b':')) else {
                (self.at, self.is_lost) = (start, true);
                break;
            };
            self.at += 1;
            members.extend(self.value(depth + 1).map(|value| (key, value)));
        }
        Value::Object(members)
    }

    fn closes(&mut self) -> bool {
        let next = self.peek();
        self.at += usize::from(matches!(next, Some(b'}' | b']')));
        matches!(next, None | Some(b'}' | b']'))
    }

    fn literal(&mut self) -> Option<Value> {
        let rest = &self.text[self.at..];
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c)).unwrap_or(rest.len());
        let value = serde_json::from_str(&rest[..length]).ok()?;
        self.at += length;
        Some(value)
    }

    fn string(&mut self) -> String {
        let (bytes, start) = (self.text.as_bytes(), self.at + 1);
        let mut end = start;
        while end < bytes.len() && bytes[end] != b'"' && (bytes[end] != b'\n' || self.is_wrapped_at(end)) {
            end += if bytes[end] == b'\\' && matches!(bytes.get(end + 1), Some(b'"' | b'\\')) { 2 } else { 1 };
        }
        self.at = end + usize::from(bytes.get(end) == Some(&b'"'));
        unescape(&self.text[start..end].replace('\n', ""))
    }

    fn is_wrapped_at(&self, end: usize) -> bool {
        let width = end - self.text[..end].rfind('\n').map_or(0, |previous| previous + 1);
        let next = first_line(&self.text[end + 1..]).0.trim_start();
        let begins_anew = next.is_empty() || next.starts_with("```") || next.starts_with("TASK [");
        let is_member = next.starts_with('"') && next[1..].starts_with(|c: char| c.is_ascii_alphanumeric());
        // A string that closes at all does so, or goes on, with quotes or escapes.
        width >= NARROWEST_TERMINAL && !begins_anew && !is_member && (next.contains(['"', '\\']) || next.len() >= width)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_what_is_left_of_a_document() {
        let cut = "{\"a\": [1, true, \"x\\n\\u00e9\"],\n  ...\n  \"b\": {\"c\": null,\nand then it hung";
        let (value, length) = parse(cut, false).unwrap();
        assert_eq!(value, json!({"a": [1, true, "x\né"], "b": {"c": null}}));
        assert_eq!(&cut[length..], "and then it hung");
        assert_eq!(parse("\"a\": 1,\n\"b\": 2\n}]", true).unwrap().0, json!({"a": 1, "b": 2}));
    }

    #[test]
    fn joins_a_string_that_a_terminal_wrapped() {
        let wrapped = format!("{{\"a\": \"{}etcd fai\nled\"}}", "-".repeat(70));
        assert!(parse(&wrapped, false).unwrap().0["a"].as_str().unwrap().ends_with("etcd failed"));
    }
}
