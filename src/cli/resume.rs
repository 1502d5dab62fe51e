//! `installer resume`. The hosts are the truth, so it observes every step again; the last run's journal
//! supplies the operator's choices and explains what was skipped.

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::globals::{Exit, Globals};
use super::session::{OperationFlags, Session};
use crate::cluster::record::Record;
use crate::cluster::{Cluster, Named};
use crate::engine::{keyring, settings};
use crate::event::{Operation, PhaseState};
use crate::host::Fleet;
use crate::ops::Inputs;
use crate::secret::nonce;
use crate::store::{Runs, Summary};
use crate::text::{count, list};
use crate::{inventory, probe};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  installer resume -i site.toml\n  installer resume -i site.toml --dry-run")]
pub struct Args {
    #[command(flatten)]
    flags: OperationFlags,
}

pub async fn run(Args { flags }: Args, globals: &Globals) -> Result<Exit> {
    let loaded = inventory::load(&flags.site.source)?;
    let now = settings::digests(&Inputs::read(loaded.cluster.clone())?);
    let fleet = flags.site.fleet(&loaded.cluster);
    let master = first_record(&loaded.cluster, &fleet).await;
    let run = Runs::of(&globals.state_dir(), &loaded.cluster.name).last(master.as_ref(), &now)?;
    let (last, start) = (run.as_ref().map(|run| Summary::of(&run.events)), run.as_ref().and_then(|run| run.start()));
    let is_finished = last.as_ref().is_some_and(|last| last.ok == Some(true));
    let mut choices = start.filter(|_| !is_finished).map(|(choices, _)| choices.clone()).unwrap_or_default();
    // A rotation may have ended between two of its runs, or have been begun on another machine.
    let has_nothing_open = is_finished || last.is_none();
    let rotating = if has_nothing_open { keyring::unfinished_rotation(&loaded.cluster, &fleet).await } else { None };
    if let Some(key) = rotating {
        choices.operation = Operation::Rotate { key, id: nonce(), stop_after: None };
    }
    let command = choices.command_line();
    let mut session = Session::begin("resume", loaded, &flags, choices, globals)?;
    session.run.fleet = session.run.fleet.clone().reusing(&fleet);
    let recorder = &session.run.recorder;
    recorder.note(match &last {
        _ if rotating.is_some() => format!("The masters have an unfinished rotation. Continuing `{command}`."),
        None => {
            "No earlier run of this cluster is on record here. Continuing from the hosts' current state.".to_owned()
        }
        Some(last) if is_finished => format!("The run of {} finished. Confirming it against the hosts.", last.time),
        Some(last) => {
            let place = last.stopped_in().map(|phase| format!(", which stopped in {}", phase.title));
            format!("Resuming the run of {} (`{command}`){}.", last.time, place.unwrap_or_default())
        }
    });
    let now = settings::digests(&session.run.inputs);
    let mut edited = start.map(|(_, then)| settings::edited(then, &now)).unwrap_or_default();
    // A newer installer's default is no edit, as the cluster keeps its version.
    edited.retain(|key| *key != "kubernetes.version" || session.run.inputs.cluster.kubernetes.named != Named::Nothing);
    if !edited.is_empty() {
        recorder.note(format!("Edited since then: {}. What that affects is redone.", list(edited, 8)));
    }
    let (session, report) = session.execute().await?;
    let recorder = &session.run.recorder;
    // Each stage of a rotation changes what the one before has completed.
    if !flags.dry_run && !matches!(session.run.choices.operation, Operation::Rotate { .. }) {
        let lines = comparison(&last.unwrap_or_default(), &Summary::of(&recorder.events()));
        lines.into_iter().for_each(|line| recorder.note(line));
    }
    Ok(session.finish(report))
}

/// Of the first master that answers with one.
async fn first_record(cluster: &Cluster, fleet: &Fleet) -> Option<Record> {
    let reads: FuturesUnordered<_> =
        cluster.masters().into_iter().map(|host| probe::facts(cluster, fleet, host)).collect();
    let records = reads.filter_map(async |facts| facts.ok()?.record);
    std::pin::pin!(records).next().await
}

/// What was skipped and what was redone, and why.
fn comparison(last: &Summary, now: &Summary) -> Vec<String> {
    let (mut skipped, mut lines) = (Vec::new(), Vec::new());
    let always_run = ["init", "preflight", "verify"];
    let complete = now.phases.iter().filter(|phase| phase.state == PhaseState::Complete);
    for phase in complete.filter(|phase| !always_run.contains(&phase.phase.as_str())) {
        let was_complete = last.phases.iter().any(|old| old.phase == phase.phase && old.state == PhaseState::Complete);
        if phase.changed == 0 {
            skipped.push(&phase.title);
        } else if was_complete {
            let steps = count(phase.changed, "step");
            lines.push(format!("Redid {steps} of {}: the hosts no longer matched the inventory.", phase.title));
        }
    }
    if !skipped.is_empty() {
        lines.insert(0, format!("Skipped, as the hosts already match the inventory: {}.", list(skipped, usize::MAX)));
    }
    lines
}
