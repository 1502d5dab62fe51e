//! `installer status`.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::connect::Site;
use super::globals::{Exit, Globals};
use crate::engine::health::{self, Depth, Health, Install};
use crate::finding::Finding;
use crate::store::{Runs, Summary};
use crate::text::{count, list};
use crate::ui::Printer;
use crate::ui::table::duration;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Examples:\n  installer status -i site.toml\n  installer status -i site.toml --check --output json"
)]
pub struct Args {
    #[command(flatten)]
    site: Site,
    /// Exit 1 unless the cluster is healthy and has no drift
    #[arg(long)]
    check: bool,
}

pub async fn run(Args { site, check }: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let (cluster, fleet) = site.open()?;
    let install = Install::read(&cluster)?;
    let found = health::examine(&cluster, Some(&install), &fleet, Depth::Status).await;
    fleet.close().await;
    let run = Runs::of(&globals.state_dir(), &cluster.name).last(found.master.as_ref(), &install.settings())?;
    let last = run.as_ref().map(|run| Summary::of(&run.events));
    let unfinished = run.as_ref().filter(|_| last.as_ref().is_some_and(|last| last.ok != Some(true)));
    let resumed = unfinished.and_then(|run| run.start()).map(|(choices, _)| choices);
    match &last {
        None => printer.text("No run of this cluster is on record in this state directory.\n"),
        Some(last) => {
            let verdict = match last.ok {
                Some(true) => "finished",
                Some(false) => "did not finish",
                None => "is still running or was killed",
            };
            let took = duration(last.duration_ms);
            printer.text(&format!("The last run, `{}` at {}, {verdict} ({took}).\n", last.command, last.time));
            printer.phases(last);
            if let Some(choices) = resumed {
                let asks = if choices.operation.destroys() { ", which destroys data and asks again" } else { "" };
                printer.text(&format!("\nTo continue: {}", site.command_line("resume", globals)));
                printer.text(&format!("That continues `installer {}`{asks}.", choices.command_line()));
            }
            printer.text("");
        }
    }
    health_table(printer, &found.parts);
    printer.text("");
    let findings = [found.gathered.findings(), &found.remarks].concat();
    // In JSON they are part of the one object that is the result.
    if !printer.is_json() {
        printer.findings(&findings);
    }
    let (healthy, drift) = (found.is_healthy(), &found.drift);
    let verdict = match healthy {
        false => "The cluster is not healthy. `installer gather` collects the evidence.",
        true if !drift.is_empty() => "The cluster is healthy. It differs from the inventory until `installer apply`.",
        true if findings.iter().any(Finding::is_error) => {
            "The cluster is healthy. Some of its users' workloads are not."
        }
        true => "The cluster is healthy.",
    };
    let result = json!({
        "event": "status", "healthy": healthy, "last_run": last, "health": found.parts, "drift": drift, "findings": findings,
        "resumes": resumed.map(|choices| choices.command_line()),
    });
    printer.result(verdict, result);
    Ok(if check && !(healthy && drift.is_empty()) { Exit::FAILED } else { Exit::DONE })
}

/// Hosts on which a component is in the same state share a row.
fn health_table(printer: Printer, parts: &[Health]) {
    let mut alike: IndexMap<_, Vec<&str>> = IndexMap::new();
    for part in parts {
        let state = match (part.healthy, part.checked) {
            (false, _) => "unhealthy",
            (true, false) => "not checked",
            (true, true) => "healthy",
        };
        let version = part.version.as_deref().unwrap_or_default();
        alike.entry([&part.component, state, version, &part.detail]).or_default().push(&part.host);
    }
    let rows = alike.into_iter().map(|([component, state, version, detail], mut hosts)| {
        hosts.retain(|host| !host.is_empty());
        let hosts = match hosts.len() {
            many @ 2.. if state != "unhealthy" => count(many, "host"),
            _ => list(hosts, 2),
        };
        [component, &hosts, state, version, detail].map(str::to_owned)
    });
    printer.table(["COMPONENT", "HOST", "STATE", "VERSION", "DETAIL"], rows);
}
