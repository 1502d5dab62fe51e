//! Each step as the events tell it.

use indexmap::IndexMap;

use super::html::{duration, escape};
use crate::event::{Change, Event, Outcome, Stamped, StepId};

#[derive(Default)]
pub(super) struct Step<'a> {
    pub name: StepId,
    /// `None` for a step that never began.
    pub start_ms: Option<u64>,
    pub end_ms: u64,
    outcome: Option<Outcome>,
    after: Option<&'a StepId>,
    reason: Option<&'a str>,
    changes: &'a [Change],
}

impl Step<'_> {
    pub fn took_ms(&self) -> u64 {
        self.end_ms.saturating_sub(self.start_ms.unwrap_or(self.end_ms))
    }

    /// Its class in the style sheet, and its outcome in words.
    pub fn state(&self) -> (&'static str, &'static str) {
        match self.outcome {
            Some(Outcome::Ok) => ("unchanged", "unchanged"),
            Some(Outcome::Changed) => ("changed", "changed"),
            Some(Outcome::WouldChange) => ("changed", "would change"),
            Some(Outcome::Failed) => ("failed", "failed"),
            Some(Outcome::Unknown) => ("open", "cannot tell yet"),
            Some(Outcome::NotRun) => ("open", "not run"),
            None => ("open", "did not end"),
        }
    }
}

pub(super) fn of(events: &[Stamped]) -> Vec<Step<'_>> {
    let last_ms = events.last().map_or(0, |last| last.at_ms);
    let mut steps: IndexMap<&StepId, Step> = IndexMap::new();
    for Stamped { event, at_ms } in events {
        match event {
            Event::StepStarted { step: name, after } => {
                let step = steps.entry(name).or_default();
                (step.name, step.start_ms, step.end_ms, step.after) =
                    (name.clone(), Some(*at_ms), last_ms, after.as_ref());
            }
            Event::StepFinished { step: name, outcome, changes, reason } => {
                let step = steps.entry(name).or_insert(Step { name: name.clone(), ..Step::default() });
                (step.end_ms, step.outcome, step.changes, step.reason) =
                    (*at_ms, Some(*outcome), changes, reason.as_deref());
            }
            _ => {}
        }
    }
    steps.into_values().collect()
}

/// The chain of steps, each waiting for the one before, that led to the first failure or else to the end.
pub(super) fn critical_path<'a>(steps: &'a [Step<'a>]) -> Vec<&'a Step<'a>> {
    let begun = || steps.iter().filter(|step| step.start_ms.is_some());
    let failed = begun().filter(|step| step.outcome == Some(Outcome::Failed)).min_by_key(|step| step.end_ms);
    let last = failed.or(begun().max_by_key(|step| step.end_ms));
    let before = |step: &&'a Step| begun().find(|other| Some(&other.name) == step.after);
    let mut path: Vec<&Step> = std::iter::successors(last, before).take(steps.len()).collect();
    path.reverse();
    path
}

pub(super) fn section(steps: &[Step]) -> String {
    if steps.is_empty() {
        return String::new();
    }
    let failed: Vec<&Step> = steps.iter().filter(|step| step.outcome == Some(Outcome::Failed)).collect();
    let failed = if failed.is_empty() { String::new() } else { format!("<h3>Failed</h3>{}", table(failed, true)) };
    let path = table(critical_path(steps), false);
    let summary = format!("<summary>All {} steps, with their changes</summary>", steps.len());
    let all = format!("<details>{summary}{}</details>", table(steps, true));
    format!("<section><h2>Steps</h2>{failed}<h3>Critical path</h3>{path}{all}</section>")
}

fn table<'a>(steps: impl IntoIterator<Item = &'a Step<'a>>, with_details: bool) -> String {
    let change = |change: &Change| match &change.diff {
        Some(diff) => {
            format!("<details><summary>{}</summary><pre>{}</pre></details>", escape(&change.summary), escape(diff))
        }
        None => format!("<div>{}</div>", escape(&change.summary)),
    };
    let row = |step: &Step| {
        let (class, state) = step.state();
        let details =
            step.reason.map(escape).into_iter().chain(step.changes.iter().map(change)).filter(|_| with_details);
        let [start, took] =
            [step.start_ms, step.start_ms.map(|_| step.took_ms())].map(|ms| ms.map(duration).unwrap_or_default());
        format!(
            r#"<tr><td class="name">{}</td><td class="time">{start}</td><td class="time">{took}</td><td class="state"><i class="key {class}"></i>{state}</td><td>{}</td></tr>"#,
            escape(step.name.as_str()),
            details.collect::<String>()
        )
    };
    let head =
        r#"<tr><th>Step</th><th class="time">Began</th><th class="time">Took</th><th>Outcome</th><th></th></tr>"#;
    format!(r#"<div class="wide"><table>{head}{}</table></div>"#, steps.into_iter().map(row).collect::<String>())
}
