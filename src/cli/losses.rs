//! Consent to what an Ansible inventory loses. It is asked at the first install, and later only for a new loss.

use std::sync::OnceLock;

use crate::engine::{AcceptedLosses, Ending, Run};
use crate::event::{Choices, Event};
use crate::finding::{Finding, Id};
use crate::inventory::Loss;
use crate::text::list;
use crate::ui::prompt;

pub struct Losses {
    /// `None` where there is nothing to ask or to record.
    losses: Option<Vec<Loss>>,
    /// What the masters held, once the run may go on.
    on_masters: OnceLock<AcceptedLosses>,
}

fn keys(losses: &[Loss]) -> impl Iterator<Item = String> {
    losses.iter().flat_map(|loss| &loss.causes).map(|cause| cause.key())
}

impl Losses {
    /// `yes` accepts them in the run's choices, which `resume` keeps.
    pub fn new(losses: Option<Vec<Loss>>, yes: bool, choices: &mut Choices) -> Self {
        let losses = losses.filter(|_| choices.operation.installs());
        if yes {
            choices.accepted_losses = losses.iter().flat_map(|losses| keys(losses)).collect();
        }
        Self { losses, on_masters: OnceLock::new() }
    }

    /// Shows the losses that the cluster has no record of, and returns whether the run may go on.
    pub async fn ask(&self, run: &Run) -> bool {
        let Some(losses) = &self.losses else { return true };
        let on_masters = AcceptedLosses::read(&run.inputs.cluster, &run.fleet).await;
        let mut new = losses.clone();
        new.iter_mut().for_each(|loss| loss.causes.retain(|cause| !on_masters.has(&cause.key())));
        new.retain(|loss| !loss.causes.is_empty());
        new.iter().for_each(|loss| run.recorder.emit(Event::Finding(loss.finding())));

        let is_accepted = keys(&new).all(|key| run.choices.accepted_losses.contains(&key));
        if !new.is_empty() && on_masters.predates_the_record() {
            run.recorder.note("The cluster is installed already, so what it leaves out counts as accepted.");
        } else if !(run.dry_run || is_accepted || confirmed().await) {
            let message = "What the install leaves out affects security or data, and was not accepted.";
            let refusal = Finding::error(Id::InventoryNeedsConsent, message)
                .evidence(new.iter().map(|loss| loss.what))
                .fix("Accept this with --yes, which the masters remember. The warnings above say what to do instead.");
            run.recorder.emit(Event::Finding(refusal));
            return false;
        }
        let _ = self.on_masters.set(on_masters);
        true
    }

    /// After a run that may have changed the hosts, whether or not it finished.
    pub async fn remember(&self, run: &Run, ending: Ending) {
        let (Some(losses), Some(on_masters)) = (&self.losses, self.on_masters.get()) else { return };
        if run.dry_run || matches!(ending, Ending::Refused | Ending::Declined) {
            return;
        }
        let failures = on_masters.replace(&keys(losses).collect(), &run.fleet).await;
        if !failures.is_empty() {
            run.recorder.note(format!("Could not record the accepted losses on {}.", list(failures, 3)));
        }
    }
}

async fn confirmed() -> bool {
    let question = "The install leaves out things that affect security or data (see above). Continue? [y/N]";
    let answer = tokio::task::spawn_blocking(|| prompt::ask(question, false)).await.ok().flatten();
    answer.is_some_and(|answer| ["y", "yes"].contains(&answer.to_lowercase().as_str()))
}
