//! What a run's events add up to, however early they end.

use serde::Serialize;

use crate::event::{Event, PhaseState, Stamped};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PhaseSummary {
    pub phase: String,
    pub title: String,
    pub state: PhaseState,
    pub duration_ms: u64,
    pub changed: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub run: String,
    pub command: String,
    pub time: String,
    /// `None` while it runs, and after it was killed.
    pub ok: Option<bool>,
    pub duration_ms: u64,
    pub phases: Vec<PhaseSummary>,
    /// The ends of the phases that are under way are not known, so their starts are kept.
    #[serde(skip)]
    began_ms: Vec<Option<u64>>,
}

impl Summary {
    pub fn of(events: &[Stamped]) -> Self {
        let mut summary = Self::default();
        events.iter().for_each(|event| summary.add(event));
        summary
    }

    pub fn add(&mut self, Stamped { event, at_ms }: &Stamped) {
        self.duration_ms = *at_ms;
        let position = |id: &str| self.phases.iter().position(|phase| phase.phase == id);
        match event {
            Event::Started { run, command, time, phases, .. } => {
                (self.run, self.command, self.time) = (run.clone(), command.clone(), time.clone());
                self.began_ms = vec![None; phases.len()];
                let waiting = phases.iter().map(|info| PhaseSummary {
                    phase: info.id.clone(),
                    title: info.title.clone(),
                    state: PhaseState::NotStarted,
                    duration_ms: 0,
                    changed: 0,
                });
                self.phases = waiting.collect();
            }
            Event::StepStarted { step, .. } | Event::StepChanging { step, .. } => {
                let Some(index) = position(step.phase()) else { return };
                let phase = &mut self.phases[index];
                phase.state = PhaseState::Incomplete;
                phase.duration_ms = at_ms.saturating_sub(*self.began_ms[index].get_or_insert(*at_ms));
                phase.changed += usize::from(matches!(event, Event::StepChanging { .. }));
            }
            Event::PhaseFinished { phase, state, duration_ms, changed } => {
                let Some(index) = position(phase) else { return };
                let phase = &mut self.phases[index];
                (phase.state, phase.duration_ms, phase.changed) = (*state, *duration_ms, *changed);
            }
            Event::Finished { ok, .. } => self.ok = Some(*ok),
            _ => {}
        }
    }

    /// Whether it got past `init` and `preflight`.
    pub fn began(&self) -> bool {
        self.phases.iter().skip(2).any(|phase| phase.state != PhaseState::NotStarted)
    }

    /// The first phase that failed, or else the first that did not complete.
    pub fn stopped_in(&self) -> Option<&PhaseSummary> {
        let failed = self.phases.iter().find(|phase| phase.state == PhaseState::Failed);
        failed.or_else(|| self.phases.iter().find(|phase| phase.state != PhaseState::Complete))
    }
}
