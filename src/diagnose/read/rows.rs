//! Rows of `kubectl get` and of event tables, each turned into as much of an object as it shows.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::diagnose::object::regex;

const AGE: &str = r"(?:(?:[0-9]+[smhdy])+|<unknown>|<invalid>)";
const NAME: &str = "[a-z0-9][a-z0-9.-]*";

fn row(columns: &str) -> Regex {
    regex(&format!("^[ \t`]*{}", columns.replace("AGE", AGE).replace("NAME", NAME).replace('~', "[ \t]+")))
}

static POD: LazyLock<Regex> = LazyLock::new(|| {
    row(concat!(
        r"(?:(?P<namespace>NAME)~)?(?:pods?/|po/)?(?P<name>NAME)~(?P<ready>[0-9]+)/(?P<wanted>[0-9]+)",
        r"~(?P<init>Init:)?(?P<status>[A-Za-z0-9/:]+)~(?P<restarts>[0-9]+)(?: \([^)]*\))?~AGE(?:~[^ \t]+~(?P<node>NAME))?",
    ))
});
static NODE: LazyLock<Regex> =
    LazyLock::new(|| row(r"(?:node/)?(?P<name>NAME)~(?P<not>Not)?Ready[A-Za-z,]*~(?:[^ \t]+~)?AGE~v[0-9]"));
static API_SERVICE: LazyLock<Regex> = LazyLock::new(|| {
    row(
        r"(?P<name>v[0-9]NAME)~(?P<namespace>NAME)/(?P<service>NAME)~(?P<status>True|False)(?: \((?P<reason>[A-Za-z]+)\))?~AGE",
    )
});
static GROUP: LazyLock<Regex> =
    LazyLock::new(|| row(r"(?:(?P<namespace>NAME)~)?(?:operatorgroup[a-z.]*/)?(?P<name>NAME)~AGE[ \t]*$"));
/// Releases have ordered the columns in four ways, but the reason always follows the type.
static EVENT: LazyLock<Regex> = LazyLock::new(|| {
    row(concat!(
        r"(?:(?P<before>(?:NAME~)?AGE~(?:[^\n]*?~)?)(?:Normal|Warning)~(?P<listed>[A-Z][A-Za-z]+)",
        r"|(?:Normal|Warning)~(?P<described>[A-Z][A-Za-z]+)~AGE(?: \(x(?P<count>[0-9]+) over AGE\))?)~(?P<after>.*)",
    ))
});
/// What stands between an event's reason and its message: its object, its container and its sender.
static EVENT_COLUMNS: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:(?P<kind>[a-z]+)/(?P<name>[a-z0-9.-]+)\s+)?(?:spec\.\w+\{[\w-]+\}\s+)?",
        r"(?:(?:kubelet|multus|[a-z-]+-(?:scheduler|controller)|operator-lifecycle-manager)(?:, \S+)?\s+)?",
    ))
});
static EVENT_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"\s(?P<count>\d+)\s+(?P<name>[a-z0-9][a-z0-9.-]*?)(?:\.[0-9a-f]{16})?\s+(?P<kind>[A-Z][A-Za-z]+)\s")
});
static CONTAINER: LazyLock<Regex> = LazyLock::new(|| regex(r"spec\.\w+\{[\w-]+\}"));
static NODE_CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^Ready\s+(?P<status>True|False|Unknown)\s+\w{3}, .*[+-]\d{4}\s+(?P<reason>[A-Z]\w+)\s+(?P<message>.*)")
});

/// `described` is what an event that names no object is about.
pub(super) fn parse(line: &str, described: &Value) -> Option<Value> {
    let find = |regex: &Regex| regex.is_match(line).then(|| regex.captures(line)).flatten();
    (find(&POD).map(|row| pod(&row)))
        .or_else(|| find(&EVENT).map(|row| event(&row, described)))
        .or_else(|| find(&NODE).map(|row| node(&row)))
        .or_else(|| find(&API_SERVICE).map(|row| api_service(&row)))
}

/// Its rows are a name and an age, so only the command above them tells what they are.
pub(super) fn operator_group(line: &str) -> Option<Value> {
    GROUP.captures(line).map(|row| json!({"kind": "OperatorGroup", "metadata": metadata(&row)}))
}

/// The `Ready` row of a described node. A colon in its first time makes no key of what comes before.
pub(super) fn node_condition(key: &str, value: &str) -> Option<Value> {
    let row = NODE_CONDITION.captures(value).filter(|_| key.is_empty())?;
    Some(json!({"type": "Ready", "status": &row["status"], "reason": &row["reason"], "message": &row["message"]}))
}

fn cell<'t>(row: &Captures<'t>, name: &str) -> Option<&'t str> {
    row.name(name).map(|text| text.as_str())
}

fn metadata(row: &Captures) -> Value {
    let mut metadata = json!({"name": &row["name"]});
    if let Some(namespace) = cell(row, "namespace") {
        metadata["namespace"] = namespace.into();
    }
    metadata
}

fn pod(row: &Captures) -> Value {
    let shown = &row["status"];
    let (phase, state) = match shown {
        "Running" => ("Running", json!({"running": {}})),
        "Completed" | "Succeeded" | "Terminating" => ("Succeeded", json!({})),
        "Evicted" => ("Failed", json!({})),
        "OOMKilled" | "Error" | "ContainerCannotRun" | "StartError" => {
            ("Running", json!({"terminated": {"reason": shown}}))
        }
        _ => ("Pending", json!({"waiting": {"reason": shown}})),
    };
    let container = json!({"ready": row["ready"] == row["wanted"], "restartCount": &row["restarts"], "state": state});
    json!({"kind": "Pod", "metadata": metadata(row), "spec": {"nodeName": cell(row, "node")},
        "status": {"phase": phase, "reason": shown, "containerStatuses": [container]}})
}

fn node(row: &Captures) -> Value {
    let status = if cell(row, "not").is_some() { "False" } else { "True" };
    json!({"kind": "Node", "metadata": metadata(row), "status": {"conditions": [{"type": "Ready", "status": status}]}})
}

fn api_service(row: &Captures) -> Value {
    json!({"kind": "APIService", "metadata": {"name": &row["name"]},
        "spec": {"service": {"namespace": &row["namespace"], "name": &row["service"]}},
        "status": {"conditions": [{"type": "Available", "status": &row["status"], "reason": cell(row, "reason")}]}})
}

fn event(row: &Captures, described: &Value) -> Value {
    let (before, after) = (cell(row, "before").unwrap_or_default(), &row["after"]);
    let columns = EVENT_COLUMNS.captures(after);
    let message = after[columns.as_ref().map_or(0, |found| found[0].len())..].trim().trim_end_matches('`');
    let named = columns.filter(|found| found.name("name").is_some()).or_else(|| EVENT_OBJECT.captures(before));
    let mut about = match &named {
        Some(found) => json!({"kind": kind(&found["kind"]), "name": &found["name"]}),
        None if described.is_object() => described.clone(),
        None => json!({}),
    };
    let first = before.split_whitespace().next().filter(|word| word.starts_with(char::is_lowercase));
    if let Some(namespace) = first {
        about["namespace"] = namespace.into();
    }
    if let Some(container) = CONTAINER.find(before).or(CONTAINER.find(after)) {
        about["fieldPath"] = container.as_str().into();
    }
    let count = cell(row, "count").or_else(|| cell(named.as_ref()?, "count"));
    json!({"kind": "Event", "metadata": {}, "involvedObject": about, "count": count, "message": message,
        "reason": cell(row, "listed").or(cell(row, "described"))})
}

fn kind(shown: &str) -> &str {
    let known = ["Pod", "Node", "ReplicaSet", "DaemonSet", "StatefulSet", "Job"];
    known.into_iter().find(|kind| kind.eq_ignore_ascii_case(shown)).unwrap_or(shown)
}
