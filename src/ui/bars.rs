//! Live progress on a terminal: a bar for each phase, and a line for each host that is busy.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::table::{duration, state_word};
use crate::event::{Event, Outcome, StepId};
use crate::text::printable;

const MOST_HOSTS: usize = 10;

/// One for the process, so that a question can put the bars aside.
pub(super) static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Default)]
pub(super) struct Bars {
    phases: HashMap<String, ProgressBar>,
    lines: Vec<ProgressBar>,
    /// What each running step is doing, by host. The cluster's own steps come first.
    busy: BTreeMap<String, BTreeMap<String, String>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("━╸─")
}

impl Bars {
    pub fn show(&mut self, event: &Event) {
        match event {
            Event::Started { phases, .. } => {
                for phase in phases {
                    let bar = SCREEN.add(ProgressBar::new(phase.steps as u64));
                    bar.set_style(style("{prefix:18} {bar:20.cyan/dim} {pos:>3}/{len:<3} {wide_msg}"));
                    bar.set_prefix(printable(&phase.id));
                    self.phases.insert(phase.id.clone(), bar);
                }
            }
            Event::StepStarted { step, .. } => self.doing(step, Some(String::new())),
            Event::StepChanging { step, changes } => {
                self.doing(step, changes.first().map(|change| format!(": {}", change.summary)));
            }
            Event::StepWaiting { step, waiting_for } => self.doing(step, Some(format!(": waiting for {waiting_for}"))),
            Event::StepFinished { step, outcome, .. } => {
                self.doing(step, None);
                if let Some(bar) = self.phases.get(step.phase()).filter(|_| *outcome != Outcome::NotRun) {
                    bar.inc(1);
                }
            }
            Event::PhaseFinished { phase, state, duration_ms, .. } => {
                if let Some(bar) = self.phases.get(phase) {
                    bar.set_message(format!("{}, {}", state_word(*state), duration(*duration_ms)));
                }
            }
            _ => {}
        }
    }

    pub fn clear(&mut self) {
        self.phases.drain().map(|(_, bar)| bar).chain(self.lines.drain(..)).for_each(|bar| bar.finish_and_clear());
        let _ = SCREEN.clear();
    }

    fn doing(&mut self, step: &StepId, detail: Option<String>) {
        let (host, name) = (step.host().unwrap_or_default(), step.group());
        let steps = self.busy.entry(host.to_owned()).or_default();
        match detail {
            Some(detail) => drop(steps.insert(name.to_owned(), detail)),
            None => drop(steps.remove(name)),
        }
        if steps.is_empty() {
            self.busy.remove(host);
        }
        let shown = self.busy.len().min(MOST_HOSTS);
        self.lines.drain(shown.min(self.lines.len())..).for_each(|line| {
            line.finish_and_clear();
            SCREEN.remove(&line);
        });
        while self.lines.len() < shown {
            let line = SCREEN
                .add(ProgressBar::new_spinner().with_style(style("{spinner:.cyan} {prefix:25!} {wide_msg:.dim}")));
            line.enable_steady_tick(Duration::from_millis(120));
            self.lines.push(line);
        }
        for (line, (host, steps)) in self.lines.iter().zip(&self.busy) {
            // The step with most to say is usually the one that is waiting.
            let Some((name, detail)) = steps.iter().max_by_key(|(_, detail)| detail.len()) else { continue };
            line.set_prefix(if host.is_empty() { "cluster".to_owned() } else { host.clone() });
            line.set_message(printable(&format!("{name}{detail}")).replace('\n', " "));
        }
    }
}
