//! What the commands that run a plan share: the journal, the view, Ctrl-C, consent and the report.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::connect::Site;
use super::consent;
use super::globals::{Exit, Globals};
use super::losses::Losses;
use crate::engine::{Ending, Recorder, Report, Run};
use crate::event::{Choices, Event, Operation};
use crate::finding::Finding;
use crate::gather::Redactor;
use crate::inventory::Loaded;
use crate::ops::Inputs;
use crate::store::Runs;
use crate::ui::{Printer, RunView, log, prompt, report};
use crate::{checks, inventory, plan, playbook};

/// The flags of every command that runs a plan.
#[derive(Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    pub site: Site,
    /// Turn this check's errors into warnings
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub skip_check: Vec<String>,
    /// Answer yes to questions. It never accepts a host key
    #[arg(short, long)]
    pub yes: bool,
}

/// The flags of those that start one.
#[derive(Debug, clap::Args)]
pub struct OperationFlags {
    #[command(flatten)]
    pub flags: Flags,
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
        let loaded = inventory::load(&self.flags.site.source)?;
        let session = Session::begin(choices.operation.command(), loaded, &self.flags, choices, self.dry_run, globals)?;
        let report = session.execute().await?;
        Ok(self.finish(session, report))
    }

    pub fn finish(&self, session: Session, report: Report) -> Exit {
        let has_drift = self.check && report.changed > 0;
        let exit = session.finish(report);
        if has_drift && exit == Exit::DONE { Exit::FAILED } else { exit }
    }
}

pub struct Session {
    pub run: Run,
    remarks: Vec<Finding>,
    /// Consent to destruction holds for one run: a resumed one asks again.
    has_consent: bool,
    losses: Losses,
    resume_command: String,
    kubeconfig_command: String,
    printer: Printer,
}

impl Session {
    /// Checks the input and opens the journal. Nothing is connected yet.
    pub fn begin(
        command: &'static str,
        loaded: Loaded,
        flags: &Flags,
        mut choices: Choices,
        dry_run: bool,
        globals: &Globals,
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
        let plan = Arc::new(plan::compile_for(&choices.operation, cluster, &playbooks, &inputs.templates)?);
        let chosen = plan::select(&plan, cluster, &choices.selection)?;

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
        let run = Run { command, plan, chosen, choices, skips, dry_run, fleet, recorder, stop, inputs };
        run.announce();
        let [resume_command, kubeconfig_command] =
            ["resume", "kubeconfig"].map(|it| flags.site.command_line(it, globals));
        Ok(Self {
            run,
            remarks,
            has_consent: flags.yes || dry_run,
            losses,
            resume_command,
            kubeconfig_command,
            printer: globals.printer(),
        })
    }

    pub async fn execute(&self) -> Result<Report> {
        self.watch_signals()?;
        self.remarks.iter().for_each(|finding| self.run.recorder.emit(Event::Finding(finding.clone())));
        let consent = async |cluster: &str, destroys: bool| {
            (!destroys || self.consent(cluster).await) && self.losses.ask(&self.run).await
        };
        let report = self.run.execute(consent).await;
        self.losses.remember(&self.run, report.ending).await;
        self.run.fleet.close().await;
        Ok(report)
    }

    /// Writes the report and the evidence, and ends the stream of events.
    pub fn finish(self, Report { ending, changed, gathered, urls }: Report) -> Exit {
        let recorder = &self.run.recorder;
        let (bundle_path, report_path) =
            (recorder.journal.directory.join("evidence.tar.gz"), recorder.journal.directory.join("report.html"));
        let resume = (matches!(ending, Ending::Failed | Ending::Interrupted) && !self.run.dry_run)
            .then_some(self.resume_command);
        let finished = |bundle, report| Event::Finished {
            ok: ending == Ending::Done,
            changed,
            bundle,
            report,
            resume: resume.clone(),
        };
        let mut events = recorder.events();
        events.push(crate::event::Stamped {
            event: finished(None, None),
            at_ms: events.last().map_or(0, |last| last.at_ms),
        });
        let html = report::render(&events, gathered.as_ref());
        let kept = |path: &std::path::Path, written: std::io::Result<()>| {
            written
                .inspect_err(|error| recorder.note(format!("Could not write {}: {error}", path.display())))
                .ok()
                .map(|()| path.to_owned())
        };
        let report = kept(&report_path, std::fs::write(&report_path, &html));
        let bundle = gathered.and_then(|gathered| {
            let journal = std::fs::read_to_string(recorder.journal.path()).unwrap_or_default();
            kept(
                &bundle_path,
                gathered.write_bundle(&bundle_path, &[("journal.jsonl", &journal), ("report.html", &html)]),
            )
        });
        recorder.emit(finished(bundle, report));
        self.printer.how_to_use(&urls, &self.kubeconfig_command);
        match ending {
            Ending::Done => Exit::DONE,
            Ending::Failed => Exit::FAILED,
            Ending::Refused => Exit::REFUSED,
            Ending::Declined => Exit::BAD_INPUT,
            Ending::Interrupted => Exit::INTERRUPTED,
        }
    }

    async fn consent(&self, cluster: &str) -> bool {
        let refusal = if self.has_consent { None } else { consent::ask(cluster).await.err() };
        refusal.map(|refusal| self.run.recorder.emit(Event::Finding(refusal))).is_none()
    }

    fn watch_signals(&self) -> Result<()> {
        let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (recorder, stop, resume) = (self.run.recorder.clone(), self.run.stop.clone(), self.resume_command.clone());
        tokio::spawn(async move {
            let mut signalled = async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
            signalled().await;
            recorder.note("Interrupted: letting the running steps end. Press Ctrl-C again to stop at once.");
            stop.cancel();
            signalled().await;
            let changed = crate::store::Summary::of(&recorder.events()).phases.iter().map(|phase| phase.changed).sum();
            recorder.emit(Event::Finished { ok: false, changed, bundle: None, report: None, resume: Some(resume) });
            std::process::exit(Exit::INTERRUPTED.0.into());
        });
        Ok(())
    }
}
