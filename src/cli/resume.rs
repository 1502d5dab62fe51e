//! `installer resume`. The hosts are the truth, so it observes every step again; the last run's journal
//! supplies the operator's choices and explains what was skipped.

use anyhow::Result;

use super::session::{Flags, Session};
use super::{Exit, Globals};
use crate::engine::settings;
use crate::event::{Choices, Event, PhaseState};
use crate::inventory;
use crate::store::{Runs, Summary};
use crate::text::{count, list};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer resume -i site.toml")]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

pub async fn run(Args { flags }: Args, globals: &Globals) -> Result<Exit> {
    let loaded = inventory::load(&flags.site.source)?;
    let events = Runs::of(&globals.state_dir(), &loaded.cluster.name).last()?.map(|run| run.events).unwrap_or_default();
    let last = Summary::of(&events);
    let (digests, choices) = match events.first().map(|first| &first.event) {
        Some(Event::Started { settings, choices, .. }) => {
            (Some(settings), Some(choices).filter(|_| last.ok != Some(true)))
        }
        _ => (None, None),
    };
    let session = Session::begin("resume", loaded, &flags, choices.cloned().unwrap_or_default(), false, globals)?;
    let recorder = &session.run.recorder;
    recorder.note(match last.stopped_in() {
        Some(phase) => {
            let operation = session.run.choices.operation.command();
            format!("Resuming the run of {} (`{operation}`), which stopped in {}.", last.time, phase.title)
        }
        None if events.is_empty() => "No earlier run is on record here. Going on from what the hosts hold.".to_owned(),
        None => format!("The run of {} finished. Confirming it against the hosts.", last.time),
    });
    if let Some(kept) = choices.map(as_flags).filter(|kept| !kept.is_empty()) {
        recorder.note(format!("Keeping its {}.", kept.join(" ")));
    }
    let now = settings::digests(&session.run.inputs);
    if let Some(edited) = digests.map(|before| settings::edited(before, &now)).filter(|edited| !edited.is_empty()) {
        recorder.note(format!("Edited since then: {}. What that affects is redone.", list(edited, 8)));
    }
    let report = session.execute().await?;
    comparison(&last, &Summary::of(&recorder.events())).into_iter().for_each(|line| recorder.note(line));
    Ok(session.finish(report))
}

fn as_flags(Choices { selection, skip_checks, prune, .. }: &Choices) -> Vec<String> {
    let limit = (!selection.limit.is_empty()).then(|| selection.limit.join(","));
    let selected = [("--from", &selection.from), ("--phase", &selection.phase), ("--limit", &limit)];
    let selected = selected.into_iter().filter_map(|(flag, value)| Some(format!("{flag} {}", value.as_ref()?)));
    let selected = selected.chain(prune.then(|| "--prune".to_owned()));
    selected.chain(skip_checks.iter().map(|id| format!("--skip-check {id}"))).collect()
}

/// What was skipped and what was redone, and why.
fn comparison(last: &Summary, now: &Summary) -> Vec<String> {
    let (mut skipped, mut lines) = (Vec::new(), Vec::new());
    let always_run = ["init", "preflight", "verify"];
    for phase in now
        .phases
        .iter()
        .filter(|phase| phase.state == PhaseState::Complete && !always_run.contains(&phase.phase.as_str()))
    {
        let was_complete = last.phases.iter().any(|old| old.phase == phase.phase && old.state == PhaseState::Complete);
        if phase.changed == 0 {
            skipped.push(&phase.title);
        } else if was_complete {
            lines.push(format!(
                "Redid {} of {}: the hosts no longer matched the inventory.",
                count(phase.changed, "step"),
                phase.title
            ));
        }
    }
    if !skipped.is_empty() {
        lines.insert(0, format!("Skipped, as the hosts already match the inventory: {}.", list(skipped, usize::MAX)));
    }
    lines
}
