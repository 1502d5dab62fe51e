//! A run as the operator sees it: live bars or plain lines, and at the end the table and the verdict.

use std::collections::HashMap;
use std::io::IsTerminal;

use super::Printer;
use super::bars::{Bars, SCREEN};
use super::dry_run::Forecast;
use super::table::{duration, state_word};
use crate::event::{Event, Outcome, PhaseState, Stamped, StepId};
use crate::finding::Finding;
use crate::store::Summary;
use crate::text::{count, list};

/// The least time between two plain lines about one step's wait.
const QUIET_MS: u64 = 5000;

#[derive(Default)]
pub struct RunView {
    printer: Printer,
    bars: Option<Bars>,
    summary: Summary,
    /// Set in a dry run.
    forecast: Option<Forecast>,
    /// Errors are kept for the end, where the operator looks.
    errors: Vec<Finding>,
    last_wait_ms: HashMap<StepId, u64>,
}

impl RunView {
    pub fn new(printer: Printer) -> Self {
        let capable = std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let bars = (capable && !printer.is_json()).then(Bars::default);
        Self { printer, bars, ..Self::default() }
    }

    pub fn show(&mut self, stamped: &Stamped) {
        if self.printer.is_json() {
            return self.printer.json(stamped);
        }
        let event = &stamped.event;
        self.summary.add(stamped);
        if let Event::Started { dry_run: true, .. } = event {
            self.forecast = Some(Forecast::default());
        }
        self.forecast.iter_mut().for_each(|forecast| forecast.add(event));
        self.bars.iter_mut().for_each(|bars| bars.show(event));
        let has_failed = !self.errors.is_empty();
        match event {
            Event::Finding(finding) if finding.is_error() || has_failed => self.errors.push(finding.clone()),
            Event::Finding(finding) => SCREEN.suspend(|| self.printer.findings(std::slice::from_ref(finding))),
            Event::Note { message } => SCREEN.suspend(|| self.printer.progress(message)),
            Event::Finished { .. } => self.close(event),
            _ if self.bars.is_none() => {
                if let Some(line) = self.plain_line(stamped) {
                    self.printer.progress(&format!("{:>6.1}s  {line}", stamped.at_ms as f64 / 1000.0));
                }
            }
            _ => {}
        }
    }

    fn plain_line(&mut self, Stamped { event, at_ms }: &Stamped) -> Option<String> {
        match event {
            Event::StepWaiting { step, waiting_for } => {
                if self.last_wait_ms.get(step).is_some_and(|last| at_ms - last < QUIET_MS) {
                    return None;
                }
                self.last_wait_ms.insert(step.clone(), *at_ms);
                Some(format!("waiting  {step}: for {waiting_for}"))
            }
            Event::StepFinished { step, outcome: Outcome::Changed, changes, .. } => {
                Some(format!("changed  {step}: {}", list(changes.iter().map(|change| &change.summary), 2)))
            }
            Event::StepFinished { step, outcome: Outcome::Failed, reason: Some(reason), .. } => {
                Some(format!("failed   {step}: {reason}"))
            }
            Event::PhaseFinished { phase, state, .. }
                if *state != PhaseState::NotStarted && self.forecast.is_none() =>
            {
                Some(format!("phase    {phase}: {}", state_word(*state)))
            }
            _ => None,
        }
    }

    fn close(&mut self, event: &Event) {
        let Event::Finished { ok, changed, bundle, report, resume } = event else { return };
        let printer = self.printer;
        self.bars.iter_mut().for_each(Bars::clear);
        let began = self.summary.began();
        printer.progress("");
        match &self.forecast {
            Some(forecast) => forecast.print(printer),
            None if began => {
                printer.phases(&self.summary);
                printer.text("");
            }
            None => {}
        }
        printer.findings(&self.errors);
        let (time, steps) = (duration(self.summary.duration_ms), count(*changed, "step"));
        printer.text(&match self.summary.stopped_in() {
            _ if self.forecast.is_some() && *ok => format!("Dry run: {steps} would change. Nothing was changed."),
            _ if *ok => format!("Done in {time}: {steps} changed."),
            Some(phase) if began && phase.state == PhaseState::Failed => {
                format!("The phase {} failed after {time}.", phase.phase)
            }
            Some(phase) if began => format!("Stopped in the phase {} after {time}.", phase.phase),
            _ => format!("Stopped after {time}. Nothing was changed."),
        });
        for (label, path) in [("Evidence:", bundle), ("Report:", report)] {
            path.iter().for_each(|path| printer.text(&format!("{label:<9} {}", path.display())));
        }
        resume.iter().for_each(|command| printer.text(&format!("Resume:   {command}")));
    }
}
