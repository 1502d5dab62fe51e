//! A plan as text, JSON, DOT or Mermaid.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Need, Plan};
use crate::text::{count, list};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Dot,
    Mermaid,
}

pub fn render(plan: &Plan, format: Format) -> String {
    let lines = match format {
        Format::Text => text(plan),
        Format::Json => vec![as_json(plan)],
        Format::Dot => dot(plan),
        Format::Mermaid => mermaid(plan),
    };
    lines.join("\n") + "\n"
}

/// The groups of a phase that have steps.
fn groups_of(plan: &Plan, phase: usize) -> impl Iterator<Item = usize> {
    let in_phase =
        move |group: &usize| plan.groups[*group].steps.clone().next().is_some_and(|at| plan.steps[at].phase == phase);
    (0..plan.groups.len()).filter(in_phase)
}

/// The groups that a group waits for, each with a word for how.
fn edges(plan: &Plan, group: usize) -> BTreeSet<(usize, &'static str)> {
    let needs = plan.steps[plan.groups[group].steps.clone()].iter().flat_map(|step| &step.needs);
    let edge = |need: &Need| match *need {
        Need::Step(step) => (plan.steps[step].group, ""),
        Need::All(group) if plan.groups[group].steps.len() == 1 => (group, ""),
        Need::All(group) => (group, "all"),
        Need::Any(group) => (group, "any"),
        Need::After(group) => (group, "after"),
    };
    needs.map(edge).filter(|(from, _)| *from != group).collect()
}

fn places(plan: &Plan, group: usize) -> String {
    let steps = plan.steps[plan.groups[group].steps.clone()].iter();
    list(steps.map(|step| step.host.as_deref().or(step.service.as_deref()).unwrap_or("the cluster")), 8)
}

fn text(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, phase) in plan.phases.iter().enumerate() {
        lines.push(format!("{} ({}), {}", phase.title, phase.id, count(phase.steps, "step")));
        for group in groups_of(plan, index) {
            let spec = &plan.steps[plan.groups[group].steps.start].spec;
            let rolling = if spec.roll { ", restarting one host at a time" } else { "" };
            lines.push(format!("  {}: {}{rolling}", plan.groups[group].name, spec.op.summary()));
            lines.push(format!("    on     {}", places(plan, group)));
            let needs = edges(plan, group).into_iter().map(|(from, how)| match how {
                "" => plan.groups[from].name.clone(),
                how => format!("{} ({how})", plan.groups[from].name),
            });
            let needs = list(needs, usize::MAX);
            lines.extend((!needs.is_empty()).then(|| format!("    needs  {needs}")));
        }
        lines.push(String::new());
    }
    lines.push(format!("{} in {}.", count(plan.steps.len(), "step"), count(plan.phases.len(), "phase")));
    lines
}

fn as_json(plan: &Plan) -> String {
    #[derive(serde::Serialize)]
    struct Entry<'a> {
        name: &'a str,
        phase: &'a str,
        host: Option<&'a str>,
        does: &'a str,
        needs: Vec<&'a str>,
        needs_all: Vec<&'a str>,
        needs_any: Vec<&'a str>,
        after: Vec<&'a str>,
    }
    let mut entries = Vec::with_capacity(plan.steps.len());
    for group in plan.groups.iter().filter(|group| !group.steps.is_empty()) {
        let does = plan.steps[group.steps.start].spec.op.summary();
        entries.extend(plan.steps[group.steps.clone()].iter().filter_map(|step| {
            let named = |kind: fn(&Need) -> bool| {
                step.needs.iter().filter(|need| kind(need)).map(|need| plan.name_of(*need)).collect()
            };
            let entry = Entry {
                name: step.id.as_str(),
                phase: &plan.phases[step.phase].id,
                host: step.host.as_deref(),
                does: &does,
                needs: named(|need| matches!(need, Need::Step(_))),
                needs_all: named(|need| matches!(need, Need::All(_))),
                needs_any: named(|need| matches!(need, Need::Any(_))),
                after: named(|need| matches!(need, Need::After(_))),
            };
            serde_json::to_string(&entry).ok()
        }));
    }
    format!(r#"{{"event":"plan","version":1,"phases":{},"steps":[{}]}}"#, json!(plan.phases), entries.join(","))
}

fn label(plan: &Plan, group: usize) -> String {
    match plan.groups[group].steps.len() {
        1 => plan.groups[group].name.clone(),
        copies => format!("{} ×{copies}", plan.groups[group].name),
    }
}

fn all_edges(plan: &Plan) -> impl Iterator<Item = (usize, usize, &'static str)> {
    (0..plan.groups.len()).flat_map(|to| edges(plan, to).into_iter().map(move |(from, how)| (from, to, how)))
}

fn dot(plan: &Plan) -> Vec<String> {
    let mut lines = vec!["digraph plan {".to_owned(), "  rankdir=LR; node [shape=box];".to_owned()];
    for (index, phase) in plan.phases.iter().enumerate() {
        lines.push(format!("  subgraph cluster_{index} {{\n    label={};", json!(phase.title)));
        lines.extend(groups_of(plan, index).map(|group| {
            format!("    s{group} [label={}, tooltip={}];", json!(label(plan, group)), json!(places(plan, group)))
        }));
        lines.push("  }".to_owned());
    }
    lines.extend(all_edges(plan).map(|(from, to, how)| format!("  s{from} -> s{to} [label=\"{how}\"];")));
    lines.push("}".to_owned());
    lines
}

fn mermaid(plan: &Plan) -> Vec<String> {
    let mut lines = vec!["flowchart LR".to_owned()];
    for (index, phase) in plan.phases.iter().enumerate() {
        let safe =
            |c: char| if c.is_alphanumeric() || c == ' ' { c.to_string() } else { format!("#{};", u32::from(c)) };
        lines.push(format!("  subgraph p{index}[\"{}\"]", phase.title.chars().map(safe).collect::<String>()));
        lines.extend(groups_of(plan, index).map(|group| format!("    s{group}[\"{}\"]", label(plan, group))));
        lines.push("  end".to_owned());
    }
    lines.extend(all_edges(plan).map(|(from, to, how)| match how {
        "" => format!("  s{from} --> s{to}"),
        how => format!("  s{from} -->|{how}| s{to}"),
    }));
    lines
}
