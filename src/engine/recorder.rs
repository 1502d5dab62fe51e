//! Stamps each event, journals it, and hands it on. It also tells when a phase has ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result};

use crate::event::{Change, Event, Outcome, PhaseState, Stamped, StepId};
use crate::gather::Redactor;
use crate::store::Journal;
use crate::sync::lock;

/// Receives every event, in order.
pub type Sink = Box<dyn FnMut(&Stamped) + Send>;

pub struct Recorder {
    pub journal: Journal,
    pub redactor: Redactor,
    began: Instant,
    state: Mutex<State>,
}

struct State {
    sink: Sink,
    events: Vec<Stamped>,
    phases: HashMap<String, Tally>,
    /// After one failed write nothing more is appended, so that only the last line can be torn.
    journal_error: Option<String>,
}

#[derive(Default)]
struct Tally {
    left: usize,
    began_ms: Option<u64>,
    ended_ms: u64,
    changed: usize,
    failed: bool,
    unfinished: bool,
}

impl Recorder {
    pub fn new(journal: Journal, redactor: Redactor, sink: Sink) -> Arc<Self> {
        let state = State { sink, events: Vec::new(), phases: HashMap::new(), journal_error: None };
        Arc::new(Self { journal, redactor, began: Instant::now(), state: Mutex::new(state) })
    }

    pub fn emit(&self, event: Event) {
        let event = self.redacted(event);
        let mut state = self.state();
        let at_ms = self.began.elapsed().as_millis() as u64;
        let phase_end = state.tally(&event, at_ms);
        for event in [Some(event), phase_end].into_iter().flatten() {
            let stamped = Stamped { event, at_ms };
            if state.journal_error.is_none() {
                state.journal_error = self.journal.append(&stamped).err().map(|error| error.to_string());
            }
            (state.sink)(&stamped);
            state.events.push(stamped);
        }
    }

    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note { message: message.into() });
    }

    pub fn not_run(&self, step: &StepId, reason: impl Into<String>) {
        let (step, reason) = (step.to_owned(), Some(reason.into()));
        self.emit(Event::StepFinished { step, outcome: Outcome::NotRun, changes: Vec::new(), reason });
    }

    /// Returns once everything emitted so far is on disk.
    pub async fn sync(self: &Arc<Self>) -> Result<()> {
        let this = self.clone();
        let synced = tokio::task::spawn_blocking(move || {
            let error = this.state().journal_error.clone();
            error.map_or_else(|| this.journal.sync(), |error| Err(std::io::Error::other(error)))
        });
        synced.await?.context("nothing is changed while the journal cannot be written")
    }

    pub fn journal_error(&self) -> Option<String> {
        self.state().journal_error.clone()
    }

    pub fn events(&self) -> Vec<Stamped> {
        self.state().events.clone()
    }

    /// For the end of the run: a dry run's diffs are too large to hold twice.
    pub fn take_events(&self) -> Vec<Stamped> {
        std::mem::take(&mut self.state().events)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn redacted(&self, mut event: Event) -> Event {
        let clean = |text: &mut String| *text = self.redactor.text(text);
        match &mut event {
            Event::Finding(finding) => *finding = self.redactor.finding(finding.clone()),
            Event::StepWaiting { waiting_for: text, .. } | Event::Note { message: text } => clean(text),
            Event::StepChanging { changes, .. } => changes.iter_mut().flat_map(texts).for_each(clean),
            Event::StepFinished { reason, changes, .. } => {
                reason.iter_mut().chain(changes.iter_mut().flat_map(texts)).for_each(clean);
            }
            _ => {}
        }
        event
    }
}

fn texts(change: &mut Change) -> impl Iterator<Item = &mut String> {
    change.diff.iter_mut().chain([&mut change.summary])
}

impl State {
    /// The end of a phase, if this event is that of its last step.
    fn tally(&mut self, event: &Event, at_ms: u64) -> Option<Event> {
        match event {
            Event::Started { phases, .. } => {
                let tally = |steps: usize| Tally { left: steps, ..Tally::default() };
                self.phases = phases.iter().map(|phase| (phase.id.clone(), tally(phase.steps))).collect();
                None
            }
            Event::StepStarted { step, .. } => {
                self.phases.get_mut(step.phase())?.began_ms.get_or_insert(at_ms);
                None
            }
            Event::StepFinished { step, outcome, .. } => {
                let tally = self.phases.get_mut(step.phase())?;
                tally.left = tally.left.checked_sub(1)?;
                tally.changed += usize::from(matches!(outcome, Outcome::Changed | Outcome::WouldChange));
                tally.failed |= *outcome == Outcome::Failed;
                tally.unfinished |= !matches!(outcome, Outcome::Ok | Outcome::Changed);
                if *outcome != Outcome::NotRun {
                    tally.ended_ms = at_ms;
                }
                let state = match tally.began_ms {
                    _ if tally.failed => PhaseState::Failed,
                    None => PhaseState::NotStarted,
                    Some(_) if tally.unfinished => PhaseState::Incomplete,
                    Some(_) => PhaseState::Complete,
                };
                (tally.left == 0).then(|| Event::PhaseFinished {
                    phase: step.phase().to_owned(),
                    state,
                    duration_ms: tally.began_ms.map_or(0, |began| tally.ended_ms.saturating_sub(began)),
                    changed: tally.changed,
                })
            }
            _ => None,
        }
    }
}
