//! The output of `kubectl describe`, turned back into an object.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::lines::{Line, first_line, indent_of};
use super::{described_pod, harvest, rows};
use crate::diagnose::object::regex;

const DEEPEST: usize = 32;

static BEGINS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^[ \t`]*(?:Name:[ \t]+[a-z0-9][a-z0-9.:-]*[ \t]*$|(?:(?:Init )?Containers|Status|Conditions|Spec):[ \t]*$|(?:Last )?State:[ \t]+(?:Waiting|Running|Terminated)|Container ID:)",
    )
});
static FIELD: LazyLock<Regex> = LazyLock::new(|| regex(r"^`?([A-Za-z][\w ./()-]{0,62}):(?:[ \t]+(.*)|$)"));

pub(super) fn begins(line: &str) -> bool {
    BEGINS.is_match(line)
}

/// The description that begins the text, and what follows it. Its events are left, to be read as rows.
pub(super) fn parse(mut text: &str) -> (Value, &str) {
    let mut lines: Vec<Line> = Vec::new();
    while !text.is_empty() {
        let (whole, rest) = first_line(text);
        let field = FIELD.captures(whole.trim());
        let group = |index| field.as_ref().and_then(|found| found.get(index)).map_or("", |text| text.as_str());
        let value = if field.is_some() { group(2) } else { whole.trim() };
        let line = Line { indent: indent_of(whole), key: group(1), value };
        let is_gap = field.is_none() && matches!(line.value, "" | "..." | "…" | "[...]");
        if let Some(first) = lines.first().filter(|_| !is_gap) {
            let is_outer = line.indent <= first.indent;
            // Where the indentation was lost, a pod's description runs until its events.
            let is_field = line.key.starts_with(char::is_uppercase) || (!line.key.is_empty() && line.value.is_empty());
            let is_flat = || lines.iter().all(|line| line.indent == first.indent) && events_follow(text);
            let is_foreign = is_outer && (line.key == "Name" || (!is_field && !is_flat()));
            if line.key == "Events" || line.value == "```" || is_foreign {
                break;
            }
        }
        if !is_gap {
            lines.push(line);
        }
        text = rest;
    }
    (object(&lines), text)
}

fn events_follow(text: &str) -> bool {
    let mut lines =
        text.lines().take(150).map(str::trim).take_while(|line| *line != "```" && !line.starts_with("Name:"));
    lines.any(|line| line.starts_with("Events:") || line.starts_with("Restart Count:"))
}

fn object(lines: &[Line]) -> Value {
    let value_of =
        |key: &str| lines.iter().find(|line| line.key == key && line.indent <= lines[0].indent).map(|line| line.value);
    let has = |key: &str| lines.iter().any(|line| line.key == key);
    let node_conditions: Vec<Value> =
        lines.iter().filter_map(|line| rows::node_condition(line.key, line.value)).collect();
    let is_waiting = lines.iter().any(|line| (line.key, line.value) == ("State", "Waiting"));
    let is_pod = has("Restart Count") || has("Last State") || has("Exit Code") || (has("Node") && has("Status"));
    let mut object = if !node_conditions.is_empty() {
        json!({"kind": "Node", "status": {"conditions": node_conditions}})
    } else if value_of("Kind").is_none() && (is_pod || is_waiting) {
        described_pod::pod(lines)
    } else {
        let mut object = fields(lines, 0);
        if let Some(conditions) = object.remove("conditions") {
            object.insert("status".to_owned(), json!({"conditions": conditions}));
        }
        let mut object = Value::Object(object);
        object["kind"] = value_of("Kind").or(harvest::kind_of(&object)).unwrap_or_default().into();
        object
    };
    object["metadata"] = json!({"name": value_of("Name").unwrap_or_default()});
    if let Some(namespace) = value_of("Namespace").filter(|namespace| !namespace.is_empty()) {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

/// The generic form, in which `Install Plan Ref:` stands for `installPlanRef`.
fn fields(lines: &[Line], depth: usize) -> Map<String, Value> {
    let Some(first) = lines.first().filter(|_| depth < DEEPEST) else { return Map::new() };
    let mut map = Map::new();
    for field in lines.chunk_by(|_, next| next.indent > first.indent) {
        let (line, inner) = (field[0], &field[1..]);
        let value = match line.value {
            // A list of objects has no marks between its items, and `Type` is a condition's last field.
            "" if line.key == "Conditions" => {
                let last_key = if inner.iter().any(|line| line.key == "Type") { "Type" } else { "Reason" };
                inner.split_inclusive(|line| line.key == last_key).map(|item| fields(item, depth + 1)).collect()
            }
            "" => Value::Object(fields(inner, depth + 1)),
            text => text.into(),
        };
        let mut words = line.key.split(' ');
        map.insert(words.next().unwrap_or_default().to_lowercase() + &words.collect::<String>(), value);
    }
    map
}
