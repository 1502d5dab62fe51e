//! The real file and service ops, on hosts that are directories with a stand-in `systemctl`, stopped at
//! every event.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use crate::artifacts::Artifacts;
use crate::cluster::Cluster;
use crate::event::Outcome;
use crate::host::{Fleet, HostClient};
use crate::ops::{Inputs, RunContext};
use crate::pki::Pki;
use crate::playbook::Playbook;
use crate::probe::Facts;
use crate::remote::{ErrorKind, Output, Remote, RemoteError, Script, Stream};

const PLAYBOOK: &str = r#"
id = "sim"
title = "Simulation"
order = 1

[[step]]
name = "config"
on = "masters"
op.files = [{ content = "record" }, { content = "authority" }, { content = "scheduler-unit" }]

[[step]]
name = "service"
on = "masters"
needs = ["config"]
roll = true
op.service = { unit = "kube-scheduler", inputs = ["/etc/systemd/system/kube-scheduler.service"] }
"#;

/// `running` holds the unit that the service was last started with.
const SYSTEMCTL: &str = r#"
sync() { :; }
systemctl() {
  case $* in
    *LoadState*) echo LoadState=loaded NeedDaemonReload=no FragmentPath=/unit ;;
    *ActiveState*) if [[ -e /run/running ]]; then echo active; else echo inactive; fi ;;
    list-units*) [[ ! -e /run/running ]] || echo kube-scheduler.service loaded active ;;
    restart*) cp /etc/systemd/system/kube-scheduler.service /run/running; echo >>/run/starts ;;
  esac
}
"#;

/// Each directory and the host's own for it. Their names are equally long, so that files keep their sizes.
const DIRECTORIES: [(&str, &str); 3] = [("/etc/", "_etc/"), ("/run/", "_run/"), ("/var/", "_var/")];

struct DirectoryHost {
    name: String,
    root: PathBuf,
    /// A killed installer sends nothing more. What it has sent runs to its end.
    killed: CancellationToken,
}

#[async_trait]
impl Remote for DirectoryHost {
    fn host(&self) -> &str {
        &self.name
    }

    async fn run(&self, script: Script) -> Result<Output, RemoteError> {
        if self.killed.is_cancelled() {
            return Err(RemoteError {
                host: self.name.clone(),
                kind: ErrorKind::Auth,
                message: "killed".into(),
                fix: None,
            });
        }
        let text =
            DIRECTORIES.iter().fold(format!("{SYSTEMCTL}{}", script.text), |text, (real, own)| text.replace(real, own));
        let mut bash = tokio::process::Command::new("bash");
        let mut child = bash
            .current_dir(&self.root)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(format!("{{\n{text}\n}}").as_bytes()).await.unwrap();
        let output = child.wait_with_output().await.unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stdout = DIRECTORIES.iter().fold(stdout, |text, (real, own)| text.replace(own, real));
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Output { status: output.status.code().unwrap(), stdout: stdout.into_bytes(), stderr })
    }

    async fn dial(&self, _: &str, _: u16, _: Duration) -> Result<Box<dyn Stream>, RemoteError> {
        unreachable!("the playbook has no proof")
    }

    async fn close(&self) {}
}

/// Applies the cluster with a scheduler flag `v`, and is killed at an event. Returns the outcomes.
async fn apply(root: &Path, pki: &Pki, verbosity: u8, killed_at: usize) -> Vec<Outcome> {
    let host = |n: u8| format!("[[hosts]]\nname = 'm{n}'\naddress = '192.0.2.{n}'\nroles = ['master']\n");
    let cluster: Cluster =
        toml::from_str(&format!("kubernetes.scheduler_flags.v = '{verbosity}'\n{}{}", host(1), host(2))).unwrap();
    let killed = CancellationToken::new();
    let fleet = Fleet::of(cluster.hosts.iter().map(|host| {
        DIRECTORIES.iter().for_each(|(_, own)| std::fs::create_dir_all(root.join(&host.name).join(own)).unwrap());
        HostClient::new(Arc::new(DirectoryHost {
            name: host.name.clone(),
            root: root.join(&host.name),
            killed: killed.clone(),
        }))
    }));
    let survey = cluster.hosts.iter().map(|host| (host.name.clone(), Ok(Facts::default()))).collect();
    let artifacts = Artifacts::new(&cluster, Arc::new(drop));
    let inputs = Inputs::read(cluster).unwrap();
    let plan =
        crate::plan::compile(&inputs.cluster, &[Playbook::parse("sim", PLAYBOOK).unwrap()], &inputs.templates).unwrap();
    let ctx = RunContext::new(Arc::new(inputs), fleet, Arc::new(survey), Arc::new(artifacts), pki.clone()).unwrap();
    let (mut seen, stop) = (0, killed.clone());
    let sink = move |_: &_| {
        seen += 1;
        if seen >= killed_at {
            killed.cancel();
        }
    };
    super::run_until(&Arc::new(plan), Arc::new(Arc::new(ctx)), Box::new(sink), stop).await
}

fn state(root: &Path) -> BTreeMap<String, String> {
    let list =
        std::process::Command::new("find").args([".", "-type", "f", "-size", "+0"]).current_dir(root).output().unwrap();
    let paths = String::from_utf8(list.stdout).unwrap();
    paths.lines().map(|path| (path.to_owned(), std::fs::read_to_string(root.join(path)).unwrap())).collect()
}

#[tokio::test]
async fn a_run_that_is_killed_at_any_event_resumes_to_the_same_state() {
    const NEVER: usize = usize::MAX;
    // Two hosts have two steps each, which start, change and finish.
    const EVENTS: usize = 12;
    let pki = Pki::complete(&BTreeMap::new()).unwrap();
    let undisturbed = tempfile::tempdir().unwrap();
    let mut expected = Vec::new();
    for verbosity in [1, 2] {
        assert_eq!(apply(undisturbed.path(), &pki, verbosity, NEVER).await, [Outcome::Changed; 4]);
        assert_eq!(apply(undisturbed.path(), &pki, verbosity, NEVER).await, [Outcome::Ok; 4]);
        expected.push(state(undisturbed.path()));
    }
    assert!(expected[1]["./m2/_run/running"].contains("--v=2"));
    assert_eq!(expected[1]["./m2/_run/starts"].len(), 2);

    let trials = (1..=EVENTS).map(|event| {
        let (pki, expected) = (&pki, &expected);
        async move {
            let root = tempfile::tempdir().unwrap();
            // The install, and then an edit that owes a restart.
            for (verbosity, expected) in [1, 2].into_iter().zip(expected) {
                let outcomes = apply(root.path(), pki, verbosity, event).await;
                let cut_short = outcomes.contains(&Outcome::Failed) || outcomes.contains(&Outcome::NotRun);
                assert!(cut_short || event > EVENTS - 3, "event {event} stopped nothing");
                assert!(!apply(root.path(), pki, verbosity, NEVER).await.contains(&Outcome::Failed));
                assert_eq!(&state(root.path()), expected, "killed at event {event}");
            }
        }
    });
    futures::future::join_all(trials).await;
}
