//! `installer exec`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::json;

use super::connect::Site;
use super::globals::{Exit, Globals};
use crate::engine::exec::{Answer, Exec};
use crate::event::Event;
use crate::plan::limited_hosts;
use crate::text::{count, list};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer exec -i site.toml -- uname -r
  installer exec -i site.toml --limit masters -- systemctl is-active etcd
  installer exec -i site.toml -- sh -c 'df -h / | tail -1'

It runs as root, and without a shell. For a command that interrupts a host, use `installer maintain`.")]
pub struct Args {
    #[command(flatten)]
    site: Site,
    /// Only these hosts: names, patterns with `*`, or masters, etcd, lb, infra, nodes
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    limit: Vec<String>,
    /// How many seconds the command may take
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    timeout: u32,
    /// Run it even while another installer is at work, for a command that changes nothing
    #[arg(long)]
    no_lock: bool,
    /// Log in to the hosts, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<String>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let (printer, (cluster, fleet)) = (globals.printer(), args.site.open()?);
    let exec = Exec {
        hosts: limited_hosts(&cluster, &args.limit)?,
        words: &args.command,
        timeout: Duration::from_secs(args.timeout.into()),
        takes_lock: !args.no_lock,
        dry_run: args.dry_run,
    };
    let tell = move |event| match event {
        Event::Finding(finding) => printer.remarks(&[finding]),
        Event::Note { message } => printer.progress(&message),
        _ => {}
    };
    let answers = exec.run(&fleet, Arc::new(tell)).await;
    fleet.close().await;
    let answers = match answers {
        Ok(answers) => answers,
        Err(refusal) => {
            printer.remarks(&[refusal]);
            printer.json(Event::ended(false));
            return Ok(Exit::REFUSED);
        }
    };
    let mut alike: IndexMap<(String, String), Vec<&str>> = IndexMap::new();
    for (host, answer) in &answers {
        alike.entry(shown(answer)).or_default().push(host);
        let (ran, error) = (answer.as_ref().ok().and_then(Option::as_ref), answer.as_ref().err());
        printer.json(json!({
            "event": "exec", "host": host, "ok": went_well(answer), "status": ran.map(|it| it.status),
            "stdout": ran.map(|it| &it.stdout), "stderr": ran.map(|it| &it.stderr), "error": error.map(|it| &it.message),
        }));
    }
    for ((verdict, output), hosts) in alike {
        printer.text(format!("== {} ({verdict})\n{output}", hosts.join(", ")).trim_end());
    }
    let failed = Vec::from_iter(answers.iter().filter(|(_, answer)| !went_well(answer)).map(|(host, _)| host));
    if !failed.is_empty() {
        printer.progress(&format!(
            "It failed on {} of {}: {}.",
            failed.len(),
            count(answers.len(), "host"),
            list(&failed, 5)
        ));
    }
    printer.json(Event::ended(failed.is_empty()));
    Ok(if failed.is_empty() { Exit::DONE } else { Exit::FAILED })
}

fn went_well(answer: &Answer) -> bool {
    answer.as_ref().is_ok_and(|ran| ran.as_ref().is_none_or(|ran| ran.status == 0))
}

/// How it ended, and what it printed.
fn shown(answer: &Answer) -> (String, String) {
    match answer {
        Ok(None) => ("would run it".to_owned(), String::new()),
        Ok(Some(ran)) => {
            let lines = ran.stdout.lines().chain(ran.stderr.lines());
            (format!("exit status {}", ran.status), lines.map(|line| format!("{line}\n")).collect())
        }
        Err(error) => (
            "no result".to_owned(),
            [Some(&error.message), error.fix.as_ref()].into_iter().flatten().map(|line| format!("{line}\n")).collect(),
        ),
    }
}
