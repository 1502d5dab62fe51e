//! `installer gather`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use time::macros::format_description;

use super::connect::Site;
use super::globals::{Exit, Globals};
use crate::engine::health::{self, Depth, Examination, Install};
use crate::event::Event;
use crate::gather::load_rules;
use crate::store::Runs;
use crate::text::count;
use crate::ui::report;

const MOST_LEFT_OUT: usize = 5;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  installer gather -i site.toml")]
pub struct Args {
    #[command(flatten)]
    site: Site,
    /// Where to write the bundle [default: a new directory in the state directory]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
}

pub async fn run(Args { site, to }: Args, globals: &Globals) -> Result<Exit> {
    let printer = globals.printer();
    let (cluster, fleet) = &site.open()?;
    load_rules(&cluster.site.rules)?;
    printer.progress(&format!("Gathering from {}.", count(cluster.hosts.len(), "host")));
    // A mistake in a manifest must not keep the evidence from being gathered.
    let install = Install::read(cluster)
        .inspect_err(|mistakes| printer.progress(&format!("Health checks and drift were not collected: {mistakes}")))
        .ok();
    let Examination { gathered, master, .. } = health::examine(cluster, install.as_ref(), fleet, Depth::Evidence).await;
    fleet.close().await;

    let now = time::OffsetDateTime::now_utc();
    let stamp = now.format(format_description!("[year][month][day]-[hour][minute][second].[subsecond digits:3]"))?;
    let directory = globals.state_dir().join(&cluster.name).join("gathered").join(stamp);
    let report_path = to.is_none().then(|| directory.join("report.html"));
    let bundle = to.unwrap_or_else(|| directory.join("evidence.tar.gz"));
    let html = report::render(&[], Some(&gathered));
    let settings = install.as_ref().map(Install::settings).unwrap_or_default();
    let last_run = Runs::of(&globals.state_dir(), &cluster.name).last(master.as_ref(), &settings).ok().flatten();
    let journal = last_run.and_then(|run| std::fs::read_to_string(run.directory.join("journal.jsonl")).ok());
    let extra: Vec<_> =
        journal.as_deref().map(|text| ("journal.jsonl", text)).into_iter().chain([("report.html", &*html)]).collect();

    printer.findings(gathered.findings());
    if gathered.findings().is_empty() {
        printer.text("No known fault was found.");
    }
    let left_out = gathered.left_out();
    left_out.iter().take(MOST_LEFT_OUT).for_each(|line| printer.progress(&format!("Left out: {line}")));
    if left_out.len() > MOST_LEFT_OUT {
        printer.progress(&format!("The report lists {} more that were left out.", left_out.len() - MOST_LEFT_OUT));
    }
    gathered.write_bundle(&bundle, &extra).with_context(|| format!("cannot write {}", bundle.display()))?;
    let mut text = format!("Bundle: {}", bundle.display());
    if let Some(path) = &report_path {
        fs_err::write(path, &html)?;
        text += &format!("\nReport: {}", path.display());
    }
    let finished = Event::Finished { ok: true, changed: 0, bundle: Some(bundle), report: report_path, resume: None };
    printer.result(&text, finished);
    Ok(Exit::DONE)
}
