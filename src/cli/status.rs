//! `installer status`.

use anyhow::Result;
use serde_json::json;

use super::connect::Site;
use super::{Exit, Globals};
use crate::engine::status;
use crate::store::{Runs, Summary};
use crate::ui::table::duration;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer status -i site.toml")]
pub struct Args {
    #[command(flatten)]
    site: Site,
}

pub async fn run(Args { site }: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let (cluster, fleet) = site.open()?;
    let last = Runs::of(&globals.state_dir(), &cluster.name).last()?.map(|run| Summary::of(&run.events));
    match &last {
        None => printer.text("No run is on record in this state folder.\n"),
        Some(last) => {
            let verdict = match last.ok {
                Some(true) => "finished",
                Some(false) => "did not finish",
                None => "is still running or was killed",
            };
            printer.text(&format!(
                "The last run, `{}` at {}, {verdict} ({}).\n",
                last.command,
                last.time,
                duration(last.duration_ms)
            ));
            printer.phases(last);
            if last.ok != Some(true) {
                printer.text(&format!("\nCarry on: {}", site.command_line("resume", globals)));
            }
            printer.text("");
        }
    }
    let health = status::health(&cluster, &fleet).await;
    fleet.close().await;
    let rows = health.iter().map(|part| {
        let state = if part.healthy { "healthy" } else { "unhealthy" };
        [part.component, &part.host, state, &part.detail].map(str::to_owned)
    });
    printer.table(["COMPONENT", "HOST", "STATE", "DETAIL"], rows);
    let healthy = health.iter().all(|part| part.healthy);
    printer.result(
        if healthy {
            "\nThe cluster is healthy."
        } else {
            "\nThe cluster is not healthy. `installer gather` looks for the cause."
        },
        json!({"event": "status", "healthy": healthy, "last_run": last, "health": health}),
    );
    Ok(Exit::DONE)
}
