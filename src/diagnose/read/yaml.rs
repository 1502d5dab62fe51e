//! YAML as `kubectl` prints it and people paste it. A strict parser refuses a whole fragment for one
//! lost indent or one `...`, so this goes by indentation alone. Every scalar is text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::json;
use super::lines::{first_line, indent_of};
use crate::diagnose::object::regex;

const DEEPEST: usize = 48;

static BEGINS: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^[ \t]*(?:- )?(?:apiVersion|kind|metadata|spec|status|items|conditions|containers|(?:initC|c)ontainerStatuses",
        r"|containerID|image|name|lastState|state|terminated|waiting|lastTransitionTime|lastProbeTime|lastHeartbeatTime",
        r"|message|catalogHealth|connectionState|involvedObject|allocatedResources):(?: |$)",
    ))
});
static KEY: LazyLock<Regex> = LazyLock::new(|| regex(r#"^["']?([\w./-]+)["']?:(?:[ \t]+|$)"#));

#[derive(Clone, Copy)]
struct Line<'a> {
    indent: usize,
    text: &'a str,
}

impl Line<'_> {
    fn is_item(&self) -> bool {
        self.text == "-" || self.text.starts_with("- ")
    }
}

pub(super) fn begins(line: &str) -> bool {
    BEGINS.is_match(line)
}

/// The document that begins the text, and what follows it.
pub(super) fn parse(mut text: &str) -> (Value, &str) {
    let mut lines: Vec<Line> = Vec::new();
    let mut keys = Vec::new();
    while !text.is_empty() {
        let (whole, rest) = first_line(text);
        let line = Line { indent: indent_of(whole), text: whole.trim() };
        let is_gap = matches!(line.text, "" | "..." | "…" | "[...]" | "<snip>") || line.text.starts_with("# ..");
        if !is_gap {
            let first = *lines.first().unwrap_or(&line);
            if line.indent <= first.indent {
                let key = KEY.captures(line.text).and_then(|found| found.get(1)).map(|key| key.as_str());
                let is_new_field = key.is_some_and(|key| key.starts_with(char::is_lowercase) && !keys.contains(&key));
                let continues = line.is_item() || (is_new_field && !first.is_item() && keys.len() < 100);
                if !lines.is_empty() && (!continues || line.indent < first.indent || ends_in_log(key)) {
                    break;
                }
                keys.extend(key);
            }
            lines.push(line);
        }
        text = rest;
    }
    (node(&mut lines, 0), text)
}

/// Lines of logs that look like fields.
fn ends_in_log(key: Option<&str>) -> bool {
    matches!(key, Some("panic" | "error" | "fatal" | "rafthttp" | "x509"))
}

fn node(lines: &mut [Line], depth: usize) -> Value {
    let Some(&first) = lines.first().filter(|_| depth < DEEPEST) else { return Value::Null };
    if first.is_item() {
        let items = lines.chunk_by_mut(|_, next| !(next.is_item() && next.indent <= first.indent)).map(|item| {
            item[0] = Line { indent: item[0].indent + 2, text: item[0].text[1..].trim_start() };
            let skipped = usize::from(item[0].text.is_empty());
            node(&mut item[skipped..], depth + 1)
        });
        return Value::Array(items.collect());
    }
    if !KEY.is_match(first.text) {
        return scalar(first.text, &lines[1..]);
    }
    let mut fields = Map::new();
    for field in lines.chunk_by_mut(|_, next| !(next.indent <= first.indent && KEY.is_match(next.text))) {
        let Some(key) = KEY.captures(field[0].text) else { continue };
        let value = match &field[0].text[key[0].len()..] {
            "" => node(&mut field[1..], depth + 1),
            inline => scalar(inline, &field[1..]),
        };
        fields.insert(key[1].to_owned(), value);
    }
    Value::Object(fields)
}

fn scalar(first: &str, more: &[Line]) -> Value {
    let more = more.iter().map(|line| line.text);
    let text = match first {
        "{}" => return Value::Object(Map::new()),
        "[]" => return Value::Array(Vec::new()),
        "null" | "~" => return Value::Null,
        "|" | "|-" | "|+" => return more.collect::<Vec<_>>().join("\n").into(),
        ">" | ">-" => more.collect::<Vec<_>>().join(" "),
        _ => [first].into_iter().chain(more).collect::<Vec<_>>().join(" "),
    };
    let inside = |quote: char| text.strip_prefix(quote).map(|rest| rest.strip_suffix(quote).unwrap_or(rest));
    match (inside('\''), inside('"')) {
        (Some(single), _) => single.replace("''", "'").into(),
        (_, Some(double)) => json::unescape(&double.replace("\\ \\ ", " ").replace("\\ ", "")).into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_a_fragment_up_to_the_prose() {
        let text = "status:\n  conditions:\n  - message: 'it''s\n      long: very'\n    status: \"True\"\n  ...\n  \
            phase: Failed\n  lastState: {}\nAny ideas?\n";
        let (value, rest) = parse(text);
        let conditions = json!([{"message": "it's long: very", "status": "True"}]);
        assert_eq!(value, json!({"status": {"conditions": conditions, "phase": "Failed", "lastState": {}}}));
        assert_eq!(rest, "Any ideas?\n");
    }

    #[test]
    fn a_repeated_key_begins_the_next_document() {
        assert_eq!(parse("kind: A\nkind: B\n"), (json!({"kind": "A"}), "kind: B\n"));
    }
}
