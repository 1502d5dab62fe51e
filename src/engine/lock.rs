//! A lease on every host that keeps a second operator out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::event::Event;
use crate::finding::{Finding, Id};
use crate::host::{HostClient, LockRequest, LockState};

const RENEW_EVERY: Duration = Duration::from_secs(15);

/// Is given notes and findings.
pub type Tell = Arc<dyn Fn(Event) + Send + Sync>;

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
            token: hex::encode(crate::secret::random::<12>()),
            user: nix::unistd::User::from_uid(uid).ok().flatten().map_or(uid.to_string(), |user| user.name),
            pid_space: format!("{} {}", boot.trim(), namespace.display()),
            pid: nix::unistd::getpid().as_raw(),
            since: crate::event::now(),
            machine,
        })
    }

    /// A line that cannot be read is of a holder of whom nothing is known.
    fn parse(line: &str) -> Self {
        serde_json::from_str(line).unwrap_or_default()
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
    hosts: Vec<HostClient>,
}

/// Renews the lease until it is released or dropped.
pub(super) struct Held {
    lock: Lock,
    renewals: JoinSet<()>,
}

impl Lock {
    pub fn new(hosts: Vec<HostClient>) -> Result<Self> {
        Ok(Self { holder: Holder::this_process()?, hosts })
    }

    pub fn token(&self) -> &str {
        &self.holder.token
    }

    /// Who is at work, if anybody. It changes nothing.
    pub async fn peek(&self) -> Option<Finding> {
        let host = self.hosts.first()?;
        let Ok(LockState::Held { holder, seconds_left }) = self.call(host, LockRequest::Peek).await else {
            return None;
        };
        let holder = Holder::parse(&holder);
        (!holder.is_dead(&self.holder)).then(|| refusal(host, &holder, seconds_left))
    }

    /// Whether its last holder died with it, and may have left commands running. It changes nothing.
    pub async fn is_abandoned(&self) -> bool {
        let Some(host) = self.hosts.first() else { return false };
        match self.call(host, LockRequest::Peek).await {
            Ok(LockState::Held { holder, .. }) => Holder::parse(&holder).is_dead(&self.holder),
            answer => matches!(answer, Ok(LockState::Lapsed)),
        }
    }

    /// A host that cannot be asked is left for the checks to report.
    pub async fn await_earlier_commands(&self, note: &(dyn Fn(String) + Sync)) {
        let waits = self.hosts.iter().map(|host| async move {
            if let Ok(LockState::Busy) = self.call(host, LockRequest::LookForSteps).await {
                let _ = self.await_steps(host, note).await;
            }
        });
        join_all(waits).await;
    }

    async fn await_steps(&self, host: &HostClient, note: &(dyn Fn(String) + Sync)) -> Result<()> {
        note(format!("Waiting for an earlier run's commands to end on {}.", host.name()));
        self.call(host, LockRequest::AwaitSteps).await.map(drop)
    }

    /// If the lock is lost later, `stop` is cancelled.
    pub async fn acquire(&self, tell: Tell, stop: &CancellationToken) -> Result<Held, Finding> {
        let (first, rest) = self.hosts.split_at(self.hosts.len().min(1));
        for hosts in [first, rest] {
            let taken = join_all(hosts.iter().map(|host| self.acquire_on(host, &tell, hosts.len() == 1))).await;
            if let Some(refusal) = taken.into_iter().find_map(Result::err) {
                self.release().await;
                return Err(refusal);
            }
        }
        let mut renewals = JoinSet::new();
        for host in &self.hosts {
            let (lock, host) = (Lock { holder: self.holder.clone(), hosts: Vec::new() }, host.clone());
            let (tell, stop) = (tell.clone(), stop.clone());
            renewals.spawn(async move {
                loop {
                    tokio::time::sleep(RENEW_EVERY).await;
                    // A host that is away is renewed when it is back.
                    if let Ok(LockState::Lost) = lock.call(&host, LockRequest::Renew).await {
                        break;
                    }
                }
                let lost = Finding::error(Id::LockLost, "Another installer has taken the lock, so this run stops.")
                    .on([host.name()])
                    .fix("Wait for that run to end, then run `installer resume`.");
                tell(Event::Finding(lost));
                stop.cancel();
            });
        }
        Ok(Held { lock: self.clone(), renewals })
    }

    async fn acquire_on(&self, host: &HostClient, tell: &Tell, is_first: bool) -> Result<(), Finding> {
        let note = |message| tell(Event::Note { message });
        let failed = |error: anyhow::Error| {
            let message = format!("The lock could not be taken: {error:#}");
            Finding::error(Id::LockFailed, message)
                .on([host.name()])
                .fix("Check that the host is up, and with `df -h /run` that /run has space.")
        };
        let mut answer = self.call(host, LockRequest::Acquire("")).await.map_err(failed)?;
        if let LockState::Held { holder, .. } = &answer
            && let holder = Holder::parse(holder)
            && holder.is_dead(&self.holder)
        {
            if is_first {
                note(format!("Taking over the lock of process {}, which has ended.", holder.pid));
            }
            answer = self.call(host, LockRequest::Acquire(&holder.token)).await.map_err(failed)?;
        }
        match answer {
            LockState::Free | LockState::Lapsed => Ok(()),
            LockState::Held { holder, seconds_left } => Err(refusal(host, &Holder::parse(&holder), seconds_left)),
            LockState::Lost => Err(failed(anyhow::anyhow!("it was lost at once"))),
            LockState::Busy => self.await_steps(host, &note).await.map_err(failed),
        }
    }

    async fn release(&self) {
        // A lease that cannot be released lapses.
        let releases = join_all(self.hosts.iter().map(|host| self.call(host, LockRequest::Release)));
        let _ = tokio::time::timeout(Duration::from_secs(10), releases).await;
    }

    async fn call(&self, host: &HostClient, request: LockRequest<'_>) -> Result<LockState> {
        host.lock(request, self.token(), &serde_json::to_string(&self.holder)?).await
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

fn refusal(host: &HostClient, holder: &Holder, seconds_left: u64) -> Finding {
    let Holder { user, machine, pid, since, .. } = holder;
    Finding::error(
        Id::LockHeld,
        format!("Another installer is running: {user}@{machine}, process {pid}, since {since}."),
    )
    .on([host.name()])
    .fix(format!("Wait for it to finish. If it has died, its lock expires in {seconds_left} s."))
}
