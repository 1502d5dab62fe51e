//! What a dry run found, host by host.

use std::collections::{BTreeMap, HashMap};

use console::style;
use indexmap::IndexSet;

use super::Printer;
use crate::event::{Change, Event, Outcome};
use crate::text::{count, list, printable};

/// By the phase's place and the step's name.
type ByStep = BTreeMap<(usize, String), Vec<Change>>;

#[derive(Default)]
pub(super) struct Forecast {
    /// By host. The cluster's own steps have no host.
    changes: BTreeMap<Option<String>, ByStep>,
    unknown: BTreeMap<String, usize>,
    phases: Vec<String>,
}

impl Forecast {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Started { phases, .. } => {
                self.phases = phases.iter().map(|phase| format!("{}/", phase.id)).collect()
            }
            Event::StepFinished { step, outcome, changes, .. } => {
                let name = step.group().to_owned();
                if *outcome == Outcome::Unknown {
                    *self.unknown.entry(name).or_default() += 1;
                } else if *outcome == Outcome::WouldChange {
                    let phase = self.phases.iter().position(|phase| name.starts_with(phase)).unwrap_or(0);
                    let steps = self.changes.entry(step.host().map(str::to_owned)).or_default();
                    steps.insert((phase, name), changes.clone());
                }
            }
            _ => {}
        }
    }

    pub fn print(&self, printer: Printer) {
        let mut shown_on: HashMap<&Change, &str> = HashMap::new();
        let mut restarts = Vec::new();
        for (host, steps) in &self.changes {
            let host = host.as_deref().unwrap_or("the cluster");
            printer.styled(&style(host).bold().to_string());
            // Several steps may look after one file.
            for change in IndexSet::<&Change>::from_iter(steps.values().flatten()) {
                printer.text(&format!("  {}", change.summary));
                restarts.extend(change.disruptive.then(|| format!("  {host}: {}", change.summary)));
                let Some(diff) = &change.diff else { continue };
                match *shown_on.entry(change).or_insert(host) {
                    first if first == host => diff.lines().for_each(|line| printer.styled(&diff_line(line))),
                    first => printer.text(&format!("      as on {first}")),
                }
            }
            printer.text("");
        }
        if !restarts.is_empty() {
            printer.text(&format!("Services that would restart or reload:\n{}\n", restarts.join("\n")));
        }
        if !self.unknown.is_empty() {
            let steps = count(self.unknown.values().sum(), "step");
            printer.text(&format!("Unknown until they are run, {steps}: {}.\n", list(self.unknown.keys(), 30)));
        }
    }
}

fn diff_line(line: &str) -> String {
    let shown = style(format!("      {}", printable(line)));
    match line.chars().next() {
        Some('+') => shown.green(),
        Some('-') => shown.red(),
        _ => shown.dim(),
    }
    .to_string()
}
