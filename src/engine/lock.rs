//! A lease on every host that keeps a second operator out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Recorder;
use crate::event::Event;
use crate::finding::Finding;
use crate::remote::{Remote, Script};
use crate::text::quote;

const LEASE: Duration = Duration::from_secs(60);
const RENEW_EVERY: Duration = Duration::from_secs(15);
const STEPS_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Holder {
    version: u32,
    token: String,
    user: String,
    machine: String,
    /// The boot and the pid namespace in which `pid` has a meaning.
    pid_space: String,
    pid: i32,
    since: String,
}

impl Holder {
    fn this_process() -> Result<Self> {
        let machine = nix::unistd::gethostname()?.to_string_lossy().into_owned();
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| machine.clone());
        let namespace = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
        let uid = nix::unistd::getuid();
        Ok(Self {
            version: 1,
            token: hex::encode(crate::pki::random_bytes::<12>()?),
            user: nix::unistd::User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name),
            pid_space: format!("{} {}", boot.trim(), namespace.display()),
            pid: nix::unistd::getpid().as_raw(),
            since: crate::event::now(),
            machine,
        })
    }

    fn is_dead(&self, ours: &Holder) -> bool {
        let gone =
            || nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.pid), None) == Err(nix::errno::Errno::ESRCH);
        let zombie =
            || std::fs::read_to_string(format!("/proc/{}/stat", self.pid)).is_ok_and(|stat| stat.contains(") Z "));
        self.pid_space == ours.pid_space && self.pid > 0 && (gone() || zombie())
    }
}

#[derive(Clone)]
pub(super) struct Lock {
    holder: Holder,
    /// The first master comes first: of two operators who start together, one gets it and so all.
    hosts: Vec<Arc<dyn Remote>>,
}

/// Renews the lease until it is released or dropped.
pub(super) struct Held {
    lock: Lock,
    renewals: JoinSet<()>,
}

enum Answer {
    Free,
    /// Free, but never released.
    Lapsed,
    /// Commands of an earlier holder still run.
    Busy,
    Taken(Box<Holder>, u64),
    /// Another holder has had it since this one.
    Lost,
}

impl Answer {
    fn parse(reply: &str) -> Result<Self> {
        Ok(match reply.trim().splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["held", left, ref holder @ ..] => {
                Self::Taken(serde_json::from_str(&holder.concat()).unwrap_or_default(), left.parse().unwrap_or(0))
            }
            ["busy"] => Self::Busy,
            ["lapsed"] => Self::Lapsed,
            ["lost"] => Self::Lost,
            ["free"] => Self::Free,
            _ => bail!("the host gave the unknown reply {:?}", reply.chars().take(80).collect::<String>()),
        })
    }
}

impl Lock {
    pub fn new(hosts: Vec<Arc<dyn Remote>>) -> Result<Self> {
        Ok(Self { holder: Holder::this_process()?, hosts })
    }

    pub fn token(&self) -> &str {
        &self.holder.token
    }

    /// Who is at work, if anybody. It changes nothing.
    pub async fn peek(&self) -> Option<Finding> {
        let host = self.hosts.first()?;
        match self.call(&**host, "peek", "").await {
            Ok(Answer::Taken(holder, left)) if !holder.is_dead(&self.holder) => Some(refusal(&**host, &holder, left)),
            _ => None,
        }
    }

    /// Whether its last holder died with it, and may have left commands running. It changes nothing.
    pub async fn is_abandoned(&self) -> bool {
        let Some(host) = self.hosts.first() else { return false };
        match self.call(&**host, "peek", "").await {
            Ok(Answer::Taken(holder, _)) => holder.is_dead(&self.holder),
            answer => matches!(answer, Ok(Answer::Lapsed)),
        }
    }

    /// A host that cannot be asked is left for the checks to report.
    pub async fn await_earlier_commands(&self, note: &(dyn Fn(String) + Sync)) {
        let waits = self.hosts.iter().map(|host| async move {
            if let Ok(Answer::Busy) = self.call(&**host, "look_for_steps", "").await {
                let _ = self.await_steps(&**host, note).await;
            }
        });
        join_all(waits).await;
    }

    async fn await_steps(&self, host: &dyn Remote, note: &(dyn Fn(String) + Sync)) -> Result<()> {
        note(format!("Waiting for an earlier run's commands to end on {}.", host.host()));
        self.call(host, "await_steps", "").await.map(drop)
    }

    /// If the lock is lost later, `stop` is cancelled.
    pub async fn acquire(&self, recorder: &Arc<Recorder>, stop: &CancellationToken) -> Result<Held, Finding> {
        let (first, rest) = self.hosts.split_at(self.hosts.len().min(1));
        for hosts in [first, rest] {
            let taken = join_all(hosts.iter().map(|host| self.acquire_on(&**host, recorder, hosts.len() == 1))).await;
            if let Some(refusal) = taken.into_iter().find_map(Result::err) {
                self.release().await;
                return Err(refusal);
            }
        }
        let mut renewals = JoinSet::new();
        for host in &self.hosts {
            let (lock, host) = (Lock { holder: self.holder.clone(), hosts: Vec::new() }, host.clone());
            let (recorder, stop) = (recorder.clone(), stop.clone());
            renewals.spawn(async move {
                loop {
                    tokio::time::sleep(RENEW_EVERY).await;
                    // A host that is away is renewed when it is back.
                    if let Ok(Answer::Lost) = lock.call(&*host, "renew", "").await {
                        break;
                    }
                }
                let lost = Finding::error("lock.lost", "Another installer has taken the lock, so this run stops.")
                    .on([host.host()])
                    .fix("Wait for that run to end, then run `installer resume`.");
                recorder.emit(Event::Finding(lost));
                stop.cancel();
            });
        }
        Ok(Held { lock: self.clone(), renewals })
    }

    async fn acquire_on(&self, host: &dyn Remote, recorder: &Recorder, tell: bool) -> Result<(), Finding> {
        let failed = |error: anyhow::Error| {
            let message = format!("The lock could not be taken: {error:#}");
            Finding::error("lock.failed", message)
                .on([host.host()])
                .fix("See that the host is up and /run is writable.")
        };
        let mut answer = self.call(host, "acquire", "").await.map_err(failed)?;
        if let Answer::Taken(holder, _) = &answer
            && holder.is_dead(&self.holder)
        {
            if tell {
                recorder.note(format!("Taking over the lock of process {}, which has ended.", holder.pid));
            }
            answer = self.call(host, "acquire", &holder.token.clone()).await.map_err(failed)?;
        }
        match answer {
            Answer::Free | Answer::Lapsed => Ok(()),
            Answer::Taken(holder, left) => Err(refusal(host, &holder, left)),
            Answer::Lost => Err(failed(anyhow::anyhow!("it was lost at once"))),
            Answer::Busy => self.await_steps(host, &|line| recorder.note(line)).await.map_err(failed),
        }
    }

    async fn release(&self) {
        // A lease that cannot be released lapses.
        let releases = join_all(self.hosts.iter().map(|host| self.call(&**host, "release", "")));
        let _ = tokio::time::timeout(Duration::from_secs(10), releases).await;
    }

    async fn call(&self, host: &dyn Remote, function: &str, dead_token: &str) -> Result<Answer> {
        let script = format!(
            "TOKEN={} DEAD_TOKEN={} HOLDER={} LEASE={}\n{}{function}",
            quote(self.token()),
            quote(dead_token),
            quote(serde_json::to_string(&self.holder)?),
            LEASE.as_secs(),
            include_str!("lock.sh"),
        );
        let output = host.run(Script::new(script).timeout(STEPS_TIMEOUT)).await?;
        ensure!(output.status == 0, "{}", output.stderr.trim());
        Answer::parse(&output.text())
    }
}

impl Held {
    /// A renewal ends only when it finds that another installer has had the lock.
    pub fn was_lost(&mut self) -> bool {
        self.renewals.try_join_next().is_some()
    }

    pub async fn release(self) {
        drop(self.renewals);
        self.lock.release().await;
    }
}

fn refusal(host: &dyn Remote, holder: &Holder, seconds_left: u64) -> Finding {
    let Holder { user, machine, pid, since, .. } = holder;
    Finding::error(
        "lock.held",
        format!("Another installer is at work: {user}@{machine}, process {pid}, since {since}."),
    )
    .on([host.host()])
    .fix(format!("Wait for it to finish. If it has died, its lock lapses in {seconds_left} s."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_reply_is_not_a_free_lock() {
        assert!(Answer::parse("").is_err() && Answer::parse("Welcome!\nheld 60 {}").is_err());
    }

    #[test]
    fn a_holder_learns_that_another_has_had_its_lock() {
        let dir = tempfile::tempdir().unwrap();
        let call = |token: &str, lease: u32, function: &str| {
            let script = include_str!("lock.sh").replace("/run/installer", &quote(dir.path().to_string_lossy()));
            let script = format!("TOKEN={token} DEAD_TOKEN= HOLDER={{}} LEASE={lease}\n{script}{function}");
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            Answer::parse(&String::from_utf8(output.stdout).unwrap()).unwrap()
        };
        assert!(matches!([call("a", 0, "peek"), call("a", 0, "acquire")], [Answer::Free, Answer::Free]));
        assert!(matches!([call("a", 0, "renew"), call("b", 600, "acquire")], [Answer::Free, Answer::Free]));
        assert!(matches!([call("a", 0, "renew"), call("a", 0, "peek")], [Answer::Lost, Answer::Taken(..)]));
        assert!(matches!([call("b", 0, "release"), call("a", 0, "renew")], [Answer::Free, Answer::Lost]));
    }
}
