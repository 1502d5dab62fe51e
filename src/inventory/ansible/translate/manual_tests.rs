//! The tables of docs/ansible.md.

use std::fmt::Write;

use indexmap::IndexMap;

use super::account::Status;
use super::defaults;
use super::members::Flavour;
use super::table::{self, Treatment};
use super::topics::Topic;

/// The tables of variables and defaults, in Markdown.
pub fn reference() -> String {
    let (mut text, mut instead) = (String::new(), IndexMap::new());
    for (title, rows) in
        [("Both", table::CONNECTION), ("openshift-ansible", table::OPENSHIFT), ("kubespray", table::KUBESPRAY)]
    {
        let _ = write!(
            text,
            "\n### {title}\n\n| Variables | Status | Setting, effect, or what is left out |\n|---|---|---|\n"
        );
        for row in rows {
            let mut lost = |topic: Topic, needs_consent: bool| {
                instead.insert(topic.what, topic.instead);
                format!("{}{}", topic.what, if needs_consent { " (**needs consent**)" } else { "" })
            };
            let (status, note) = match row.treatment {
                Treatment::Sets(path) | Treatment::Honoured(path) => (Status::Honoured, format!("`{path}`")),
                Treatment::Translated(effect, []) => (Status::Translated, effect.to_owned()),
                Treatment::Translated(effect, unless) => {
                    let lost: Vec<String> = unless.iter().map(|rule| lost(rule.0, rule.1.needs_consent())).collect();
                    (Status::Translated, format!("{effect}. Other values lose {}", lost.join("; or ")))
                }
                Treatment::Unsupported(topic, rule) => {
                    (Status::Unsupported, lost(topic, rule.is_some_and(|(concern, _)| concern.needs_consent())))
                }
            };
            let names: Vec<String> = row.names().map(|name| format!("`{name}`")).collect();
            let _ = writeln!(text, "| {} | {status} | {note} |", names.join(", "));
        }
    }
    for flavour in [Flavour::OpenShift, Flavour::Kubespray] {
        let _ = write!(text, "\n### Defaults of {} that are left out\n\n", flavour.name());
        text += "| What | Default | Left out | Instead |\n|---|---|---|---|\n";
        text.extend(default_rows(flavour));
    }
    text += "\n### What to do instead\n\n| Left out | Instead |\n|---|---|\n";
    text.extend(instead.iter().map(|(what, instead)| format!("| {what} | {instead} |\n")));
    text
}

/// The rows of a Markdown table.
fn default_rows(flavour: Flavour) -> impl Iterator<Item = String> {
    defaults::of(flavour).iter().map(|(name, value, since, topic, concern)| {
        let name = if name.contains('_') { format!("`{name}`") } else { (*name).to_owned() };
        let since = if *since > 0 { format!(", from 3.{since}") } else { String::new() };
        let consent = if concern.needs_consent() { " (**needs consent**)" } else { "" };
        format!("| {name} | {value}{since} | {}{consent} | {} |\n", topic.what, topic.instead)
    })
}
