//! A described pod. It goes by the order of the lines, because pastes often lose their indentation.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::lines::Line;
use crate::diagnose::object::regex;

pub(super) fn pod(lines: &[Line]) -> Value {
    let begins_container = |index: &usize| {
        let next_key = lines.get(index + 1).map_or("", |next| next.key);
        let line = lines[*index];
        let is_name =
            line.value.is_empty() && line.key.starts_with(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit());
        is_name && matches!(next_key, "Container ID" | "Image" | "State")
    };
    let mut starts: Vec<usize> = (0..lines.len()).filter(begins_container).collect();
    let header = &lines[..starts.first().copied().unwrap_or(if lines[0].key == "Name" { lines.len() } else { 0 })];
    if starts.is_empty() && lines.iter().any(|line| line.key.ends_with("State")) {
        starts.push(0);
    }
    let of_pod = |key: &str| header.iter().take_while(|line| !line.key.ends_with("State")).find(|line| line.key == key);
    let text = |key: &str| of_pod(key).map_or("", |line| line.value);
    let node = text("Node").split('/').next().filter(|node| *node != "<none>");
    let (mut specs, mut statuses, mut init_statuses) = (Vec::new(), Vec::new(), Vec::new());
    for (number, start) in starts.iter().enumerate() {
        let (spec, status) = container(&lines[*start..starts.get(number + 1).copied().unwrap_or(lines.len())]);
        let heading = lines[..*start].iter().rfind(|line| line.key.ends_with("Containers"));
        if heading.is_some_and(|line| line.key == "Init Containers") { &mut init_statuses } else { &mut statuses }
            .push(status);
        specs.push(spec);
    }
    json!({"kind": "Pod", "spec": {"nodeName": node, "containers": specs}, "status": {"phase": text("Status"),
        "reason": text("Reason"), "message": text("Message"),
        "containerStatuses": statuses, "initContainerStatuses": init_statuses}})
}

/// A container's part of the pod's `spec` and of its `status`.
fn container(lines: &[Line]) -> (Value, Value) {
    let is_named = lines[0].value.is_empty() && lines[0].key.starts_with(|c: char| !c.is_uppercase());
    let name = if is_named { lines[0].key } else { "" };
    let (mut spec, mut status) = (json!({"name": name}), json!({"name": name}));
    let mut args = Vec::new();
    let (mut section, mut state) = ("", ("state", String::new()));
    for line in lines.iter().take_while(|line| line.key != "Conditions" && line.key != "Volumes") {
        let mut set_state = |field: &str| status[state.0][&state.1][field] = line.value.into();
        match line.key {
            "Reason" | "Message" if section == "State" => set_state(&line.key.to_lowercase()),
            "Exit Code" => set_state("exitCode"),
            "Started" => set_state("startedAt"),
            "Finished" => set_state("finishedAt"),
            "State" | "Last State" => {
                section = "State";
                state = (if line.key == "State" { "state" } else { "lastState" }, line.value.to_lowercase());
                status[state.0] = json!({&state.1: {}});
            }
            "Container ID" => status["containerID"] = line.value.into(),
            "Ready" => status["ready"] = line.value.into(),
            "Restart Count" => status["restartCount"] = line.value.into(),
            "Image" => spec["image"] = line.value.into(),
            "Liveness" | "Startup" => spec[format!("{}Probe", line.key.to_lowercase())] = probe(line.value),
            "memory" if section == "Limits" => spec["resources"] = json!({"limits": {"memory": line.value}}),
            "" if section == "Command" || section == "Args" => args.push(line.value),
            key if key.starts_with(char::is_uppercase) && line.value.is_empty() => section = key,
            _ => {}
        }
    }
    spec["args"] = json!(args);
    (spec, status)
}

fn probe(text: &str) -> Value {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| regex(r"(delay|period|timeout|#failure)=(\d+)"));
    let field = |name: &str| match name {
        "delay" => "initialDelaySeconds",
        "period" => "periodSeconds",
        "timeout" => "timeoutSeconds",
        _ => "failureThreshold",
    };
    SETTING.captures_iter(text).map(|found| (field(&found[1]), Value::from(&found[2]))).collect()
}
