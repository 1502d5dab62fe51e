//! What the commands that run a plan share: the journal, the view, Ctrl-C, consent and the report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::connect::Site;
use super::consent;
use super::globals::{Exit, Globals};
use super::losses::Losses;
use crate::engine::{Ending, Recorder, Report, Run};
use crate::event::{Choices, Event, Operation, Stamped};
use crate::finding::Finding;
use crate::gather::Redactor;
use crate::inventory::Loaded;
use crate::ops::Inputs;
use crate::store::Runs;
use crate::ui::{RunView, log, prompt, report};
use crate::{checks, inventory, plan, playbook};

/// The flags of every command that runs a plan.
#[derive(Debug, clap::Args)]
pub struct OperationFlags {
    #[command(flatten)]
    pub site: Site,
    /// Turn this check's errors into warnings
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub skip_check: Vec<String>,
    /// Answer yes to questions. It never accepts a host key
    #[arg(short, long)]
    pub yes: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// With --dry-run: exit 1 if anything would change
    #[arg(long, requires = "dry_run")]
    pub check: bool,
}

impl OperationFlags {
    pub async fn run(&self, operation: Operation, globals: &Globals) -> Result<Exit> {
        self.run_with(Choices { operation, ..Choices::default() }, globals).await
    }

    pub async fn run_with(&self, choices: Choices, globals: &Globals) -> Result<Exit> {
        let loaded = inventory::load(&self.site.source)?;
        let (session, report) =
            Session::begin(choices.operation.command(), loaded, self, choices, globals)?.execute().await?;
        Ok(session.finish(report))
    }
}

pub struct Session<'a> {
    pub run: Run,
    flags: &'a OperationFlags,
    globals: &'a Globals,
    remarks: Vec<Finding>,
    losses: Losses,
}

impl<'a> Session<'a> {
    /// Checks the input and opens the journal. Nothing is connected yet.
    pub fn begin(
        command: &'static str,
        loaded: Loaded,
        flags: &'a OperationFlags,
        mut choices: Choices,
        globals: &'a Globals,
    ) -> Result<Self> {
        let Loaded { cluster, findings: mut remarks, losses, .. } = loaded;
        let losses = Losses::new(losses, flags.yes, &mut choices);
        choices.skip_checks.extend(flags.skip_check.iter().cloned());
        choices.skip_checks.sort();
        choices.skip_checks.dedup();
        let skips = checks::skips(&cluster, &choices.skip_checks)?;
        let playbooks = playbook::load(cluster.site.playbooks.as_deref())?;
        let ask_secret = |question: &str| prompt::ask(question, true);
        let inputs = Arc::new(Inputs::for_operation(cluster, choices.operation.clone(), ask_secret)?);
        let cluster = &inputs.cluster;
        let mut plan = plan::compile_for(&choices.operation, cluster, &playbooks, &inputs.templates)?;
        let chosen = plan::select(&plan, cluster, &choices.selection)?;
        plan::chain_batches(&mut plan, cluster, choices.operation.batch(), &chosen);
        let plan = Arc::new(plan);

        if !choices.operation.installs() {
            remarks.clear();
        }
        remarks.extend(consent::destruction(&inputs));

        let journal = Runs::of(&globals.state_dir(), &cluster.name).begin();
        let journal = journal.and_then(|journal| Ok(log::keep_in(&journal.directory).map(|()| journal)?));
        let journal =
            journal.context("the state directory cannot be written; make room there, or give another --state-dir")?;
        let mut view = RunView::new(globals.printer());
        let recorder = Recorder::new(journal, Redactor::new(cluster), Box::new(move |event| view.show(event)));
        let (fleet, stop) = (flags.site.fleet(&inputs.cluster_with_departing()), CancellationToken::new());
        let run = Run { command, plan, chosen, choices, skips, dry_run: flags.dry_run, fleet, recorder, stop, inputs };
        run.announce();
        Ok(Self { run, flags, globals, remarks, losses })
    }

    /// An upgrade is one run for each minor version, and a rotation one for each stage. Gives the last, which has yet to be finished.
    pub async fn execute(mut self) -> Result<(Self, Report)> {
        let (inventory, mut runs_left) = (self.run.inputs.cluster_with_departing(), usize::MAX);
        loop {
            let report = self.execute_once().await?;
            if !report.goes_on {
                self.run.fleet.close().await;
                return Ok((self, report));
            }
            let (flags, globals, fleet) = (self.flags, self.globals, self.run.fleet.clone());
            let (choices, was_interrupted) = (self.run.choices.clone(), self.run.stop.is_cancelled());
            let (version, left) = (self.run.inputs.cluster.kubernetes.version.clone(), self.run.inputs.later.len());
            self.finish(report);
            ensure!(
                left == 0 || left < runs_left,
                "the binaries that were installed as Kubernetes {version} report an older version"
            );
            runs_left = left;
            let loaded =
                Loaded { cluster: inventory.clone(), findings: Vec::new(), needs_consent: Vec::new(), losses: None };
            self = Self::begin(choices.operation.command(), loaded, flags, choices, globals)?;
            self.run.fleet = self.run.fleet.reusing(&fleet);
            if was_interrupted {
                self.run.stop.cancel();
            }
        }
    }

    async fn execute_once(&mut self) -> Result<Report> {
        let signals = self.watch_signals()?;
        self.remarks.iter().for_each(|finding| self.run.recorder.emit(Event::Finding(finding.clone())));
        let reading = self.run.read().await;
        let consent = async |cluster: &str, destroys: bool| {
            (!destroys || self.consent(cluster).await) && self.losses.ask(&self.run).await
        };
        let report = self.run.execute(reading, consent).await;
        self.losses.remember(&self.run, report.ending).await;
        if report.goes_on {
            signals.abort();
        }
        Ok(report)
    }

    /// Writes the report and the evidence, and ends the stream of events.
    pub fn finish(self, Report { ending, changed, gathered, urls, .. }: Report) -> Exit {
        let recorder = &self.run.recorder;
        let can_resume = matches!(ending, Ending::Failed | Ending::Interrupted) && !self.run.dry_run;
        let (ok, resume) = (ending == Ending::Done, can_resume.then(|| self.command_line("resume")));
        let finished = |bundle, report| Event::Finished { ok, changed, bundle, report, resume: resume.clone() };
        let mut events = recorder.take_events();
        events.push(Stamped { event: finished(None, None), at_ms: events.last().map_or(0, |last| last.at_ms) });
        let html = report::render(&events, gathered.as_ref());
        let report = self.keep("report.html", |path| std::fs::write(path, &html));
        let bundle = gathered.and_then(|gathered| {
            let journal = std::fs::read_to_string(recorder.journal.path()).unwrap_or_default();
            let extra = [("journal.jsonl", journal.as_str()), ("report.html", html.as_str())];
            self.keep("evidence.tar.gz", |path| gathered.write_bundle(path, &extra))
        });
        recorder.emit(finished(bundle, report));
        if !urls.is_empty() {
            self.how_to_use(&urls);
        }
        match ending {
            Ending::Done if self.flags.check && changed > 0 => Exit::FAILED,
            Ending::Done => Exit::DONE,
            Ending::Failed => Exit::FAILED,
            Ending::Refused => Exit::REFUSED,
            Ending::Declined => Exit::BAD_INPUT,
            Ending::Interrupted => Exit::INTERRUPTED,
        }
    }

    /// Writes a file into the run's directory, or says why it could not.
    fn keep(&self, name: &str, write: impl FnOnce(&Path) -> std::io::Result<()>) -> Option<PathBuf> {
        let recorder = &self.run.recorder;
        let path = recorder.journal.directory.join(name);
        write(&path).inspect_err(|error| recorder.note(format!("Could not write {}: {error}", path.display()))).ok()?;
        Some(path)
    }

    fn how_to_use(&self, urls: &[(&str, String)]) {
        let printer = self.globals.printer();
        printer.text("\nTo use the cluster for the next eight hours:");
        printer.text(&format!("  (umask 077; {} > admin.kubeconfig)", self.command_line("kubeconfig")));
        printer.text("  kubectl --kubeconfig admin.kubeconfig get nodes\n");
        for (title, url) in urls {
            let hint = if *title == "Apps" { ", for an Ingress with that host" } else { "" };
            printer.text(&format!("{:<9} {url}{hint}", format!("{title}:")));
        }
    }

    fn command_line(&self, command: &str) -> String {
        self.flags.site.command_line(command, self.globals)
    }

    /// Consent to destruction holds for one run: a resumed one asks again.
    async fn consent(&self, cluster: &str) -> bool {
        let refusal = if self.flags.yes || self.flags.dry_run { None } else { consent::ask(cluster).await.err() };
        refusal.map(|refusal| self.run.recorder.emit(Event::Finding(refusal))).is_none()
    }

    fn watch_signals(&self) -> Result<JoinHandle<()>> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (recorder, stop, resume) = (self.run.recorder.clone(), self.run.stop.clone(), self.command_line("resume"));
        Ok(tokio::spawn(async move {
            let mut signalled = async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
            signalled().await;
            recorder.note("Interrupted: letting the running steps end. Press Ctrl-C again to stop at once.");
            stop.cancel();
            signalled().await;
            let changed = crate::store::Summary::of(&recorder.events()).phases.iter().map(|phase| phase.changed).sum();
            recorder.emit(Event::Finished { ok: false, changed, bundle: None, report: None, resume: Some(resume) });
            std::process::exit(Exit::INTERRUPTED.0.into());
        }))
    }
}
