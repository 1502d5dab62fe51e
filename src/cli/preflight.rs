//! `installer preflight`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;

use super::connect::Site;
use super::globals::{Exit, Globals};
use crate::artifacts::{Artifacts, Progress};
use crate::event::Event;
use crate::finding::{Finding, Severity};
use crate::text::count;
use crate::{checks, engine, inventory, probe};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  installer preflight -i site.toml
  installer preflight -i hosts.ini --skip-check dns.wildcard-search-domain")]
pub struct Args {
    #[command(flatten)]
    site: Site,
    /// Turn this check's errors into warnings (repeat it, or use commas)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    skip_check: Vec<String>,
    /// Also write what the probes saw to this file, as JSON
    #[arg(long, value_name = "FILE")]
    save_evidence: Option<PathBuf>,
}

pub async fn run(args: Args, globals: &Globals) -> Result<Exit> {
    let (printer, began) = (globals.printer(), Instant::now());
    let inventory::Loaded { cluster, findings: remarks, needs_consent, .. } = inventory::load(&args.site.source)?;
    let skips = checks::skips(&cluster, &args.skip_check)?;
    let fleet = args.site.fleet(&cluster);
    let progress: Progress = Arc::new(move |line| printer.progress(&line));
    printer.progress(&format!("Checking {}; nothing will be changed", count(cluster.hosts.len(), "host")));

    let probes = async {
        let source = Artifacts::new(&cluster, progress.clone());
        let (mut survey, offers) = tokio::join!(probe::survey(&cluster, &fleet), source.offers());
        engine::settle(&cluster, &fleet, &mut survey, &*progress).await;
        let obstacles = engine::obstacles(&cluster, &fleet, &survey).await;
        if obstacles.iter().any(Finding::is_error) {
            return anyhow::Ok([obstacles, checks::access(&cluster, &survey)].concat());
        }
        let cluster = engine::route::of_installed(&cluster, &survey, &offers)?;
        let artifacts = Artifacts::new(&cluster, progress.clone());
        let options = probe::Options { progress: Some(progress) };
        let evidence = probe::collect(&cluster, &fleet, &survey, &artifacts, options).await;
        if let Some(path) = &args.save_evidence {
            fs_err::write(path, serde_json::to_string(&evidence)? + "\n")?;
        }
        Ok([obstacles, checks::run(&cluster, &evidence)].concat())
    };
    let found = tokio::select! {
        found = probes => Some(found),
        _ = tokio::signal::ctrl_c() => None,
    };
    fleet.close().await;
    let finish = |text: &str, exit| {
        printer.result(text, Event::ended(exit == Exit::DONE));
        Ok(exit)
    };
    let Some(found) = found else {
        return finish("Interrupted. Any temporary listeners expire by themselves.", Exit::INTERRUPTED);
    };
    let findings = checks::apply_skips([found?, needs_consent, remarks].concat(), &skips);
    printer.findings(&findings);
    let exit = if findings.iter().any(Finding::is_error) { Exit::REFUSED } else { Exit::DONE };
    finish(&verdict(&findings, cluster.hosts.len(), began.elapsed().as_secs_f32()), exit)
}

fn verdict(findings: &[Finding], hosts: usize, seconds: f32) -> String {
    let number = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let tally = format!("{}, {}", count(number(Severity::Error), "error"), count(number(Severity::Warning), "warning"));
    let tally = format!("{tally} ({}, {seconds:.1} s)", count(hosts, "host"));
    match findings.iter().find(|finding| finding.is_error()) {
        None => format!("Preflight passed: {tally}."),
        Some(first) => {
            format!("Preflight failed: {tally}. Nothing was changed.\n`installer explain {}` says more.", first.id)
        }
    }
}
