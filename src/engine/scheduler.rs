//! Starts each step as soon as what it needs is done.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use crate::event::Outcome;
use crate::plan::{Need, Plan};

/// What the scheduler drives.
pub(super) trait Driver {
    /// `after` is the step whose end let this one start.
    fn start(&mut self, step: usize, after: Option<usize>) -> BoxFuture<'static, Outcome>;
    fn skip(&mut self, step: usize, reason: String);
}

/// How the copies of one playbook step have ended so far.
#[derive(Clone, Copy, Default)]
struct Count {
    well: usize,
    badly: usize,
}

pub(super) fn went_well(outcome: Outcome) -> bool {
    !matches!(outcome, Outcome::Failed | Outcome::NotRun)
}

struct Board<'a> {
    plan: &'a Plan,
    outcomes: Vec<Option<Outcome>>,
    counts: Vec<Count>,
}

impl Board<'_> {
    /// Whether the need is met, or `None` while that is open.
    fn met(&self, need: Need) -> Option<bool> {
        let size = self.plan.members(need).len();
        match need {
            Need::Step(step) => self.outcomes[step].map(went_well),
            Need::All(group) if self.counts[group].badly > 0 => Some(false),
            Need::All(group) => (self.counts[group].well == size).then_some(true),
            Need::Any(group) if self.counts[group].well > 0 => Some(true),
            Need::Any(group) => (self.counts[group].badly == size).then_some(false),
            Need::After(group) => (self.counts[group].well + self.counts[group].badly == size).then_some(true),
        }
    }

    /// Returns whether that can have decided a need on the step's group.
    fn record(&mut self, step: usize, outcome: Outcome) -> bool {
        self.outcomes[step] = Some(outcome);
        let group = self.plan.steps[step].group;
        let count = &mut self.counts[group];
        let side = if went_well(outcome) { &mut count.well } else { &mut count.badly };
        *side += 1;
        *side == 1 || count.well + count.badly == self.plan.groups[group].steps.len()
    }
}

/// Runs every step that has no outcome in `known`. After `stop`, running steps end and no other starts.
pub(super) async fn run(
    plan: &Plan,
    known: &[Option<Outcome>],
    driver: &mut impl Driver,
    stop: &CancellationToken,
) -> Vec<Outcome> {
    let mut board =
        Board { plan, outcomes: vec![None; known.len()], counts: vec![Count::default(); plan.groups.len()] };
    let (mut on_step, mut on_group) = (vec![Vec::new(); known.len()], vec![Vec::new(); plan.groups.len()]);
    for (index, step) in plan.steps.iter().enumerate() {
        known[index].map(|outcome| board.record(index, outcome));
        for need in &step.needs {
            match *need {
                Need::Step(other) => on_step[other].push(index),
                Need::All(group) | Need::Any(group) | Need::After(group) => on_group[group].push(index),
            }
        }
    }
    let mut taken: Vec<bool> = known.iter().map(Option::is_some).collect();
    let mut to_look_at: VecDeque<(usize, Option<usize>)> = (0..known.len()).map(|step| (step, None)).collect();
    let mut running = FuturesUnordered::new();
    loop {
        let (step, outcome) = match to_look_at.pop_front() {
            Some((step, _)) if taken[step] => continue,
            Some((step, after)) => {
                let needs = &plan.steps[step].needs;
                let reason = match needs.iter().find(|need| board.met(**need) == Some(false)) {
                    _ if stop.is_cancelled() => "the run was interrupted".to_owned(),
                    Some(need) => format!("it needs {}", plan.name_of(*need)),
                    None => {
                        if needs.iter().all(|need| board.met(*need).is_some()) {
                            taken[step] = true;
                            let task = tokio::spawn(driver.start(step, after));
                            running.push(async move { (step, task.await.unwrap_or(Outcome::Failed)) });
                        }
                        continue;
                    }
                };
                taken[step] = true;
                driver.skip(step, reason);
                (step, Outcome::NotRun)
            }
            None => match running.next().await {
                Some(ended) => ended,
                None => break,
            },
        };
        let group_waiters = if board.record(step, outcome) { &on_group[plan.steps[step].group][..] } else { &[] };
        to_look_at.extend(on_step[step].iter().chain(group_waiters).map(|waiter| (*waiter, Some(step))));
    }
    board.outcomes.into_iter().map(|outcome| outcome.unwrap_or(Outcome::NotRun)).collect()
}
