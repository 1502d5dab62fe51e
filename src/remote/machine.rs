//! The real [`Remote`]: scripts go to a pool of root shells, over SSH or on this machine.

use std::future::pending;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{sleep, timeout};

use super::channel::Channel;
use super::connection::OpenError;
use super::elevate::{GREETER, Sudo};
use super::error::Result;
use super::link::{Link, Shared};
use super::pool::{Pool, Source};
use super::refusal::Cause;
use super::settings::{Target, local_user};
use super::shell::{Relay, Shell, dropped};
use super::{ErrorKind, Input, OVERLOAD_FACTOR, Output, Remote, RemoteError, Script, Stream, local, transport};

/// The status of a relay that its timer ended.
const KILLED: i32 = 128 + 9;
/// How long the host gets, beyond a time-out, to act on it.
const GRACE: Duration = Duration::from_secs(5);
/// It may take a new shell, on a host that is slow.
const LOAD_TIMEOUT: Duration = Duration::from_secs(15);
/// The pauses double from 2 ms, and come to about half a second.
const SESSION_RETRIES: u32 = 8;

pub struct Machine {
    access: Arc<Access>,
    pool: Arc<Pool>,
    forwarding_is_off: AtomicBool,
    has_relayed_to_address: AtomicBool,
}

/// The way in to a host.
struct Access {
    target: Target,
    shared: Arc<Shared>,
    link: Arc<Link>,
    local: OnceCell<Option<IpAddr>>,
    sudo: Mutex<Sudo>,
}

impl Machine {
    pub fn new(target: Target, shared: &Arc<Shared>) -> Self {
        let access = Arc::new(Access {
            link: Link::new(target.clone(), 0),
            sudo: Mutex::new(Sudo::new(&target.name, target.ssh.sudo_password.clone())),
            shared: shared.clone(),
            local: OnceCell::new(),
            target,
        });
        let pool = Pool::new(access.clone());
        Self { pool, access, forwarding_is_off: false.into(), has_relayed_to_address: false.into() }
    }

    async fn run_script(&self, script: &Script) -> Result<Output> {
        let _upload = match script.input {
            Input::File { .. } => self.access.shared.uploads.acquire().await.ok(),
            _ => None,
        };
        let mut lease = self.pool.take().await?;
        let error = match lease.shell.run(script, self.patience(script)).await {
            Ok(output) => {
                self.pool.give_back(lease);
                return Ok(output);
            }
            Err(error) if error.kind == ErrorKind::Dropped => return Err(error),
            Err(error) => error,
        };
        let group = lease.shell.group;
        drop(lease);
        let _ = timeout(GRACE, self.end_group(group)).await;
        Err(error)
    }

    /// Ends when a script has had its time.
    async fn patience(&self, script: &Script) {
        sleep(script.timeout).await;
        for _ in 1..if script.allows_for_load { OVERLOAD_FACTOR } else { 1 } {
            if !self.is_overloaded().await {
                return;
            }
            sleep(script.timeout).await;
        }
    }

    async fn ask_for_load(&self) -> Result<Output> {
        let mut lease = self.pool.take().await?;
        let output = lease.shell.run(&Script::new(include_str!("overloaded.sh")), pending()).await?;
        self.pool.give_back(lease);
        Ok(output)
    }

    /// Closing a session does not end what runs in it.
    async fn end_group(&self, group: u32) -> Result<()> {
        let mut lease = self.pool.take().await?;
        // To `kill`, the groups 0 and 1 mean the caller's own and every process.
        if group > 1 {
            lease.shell.run(&Script::new(format!("kill -TERM -- -{group}")), pending()).await?;
        }
        self.pool.give_back(lease);
        Ok(())
    }

    async fn connect(&self, target: &str, port: u16, time: Duration) -> Result<Box<dyn Stream>> {
        if target.is_empty() || !target.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:".contains(c)) {
            return Err(Cause::Unresolved.dialling(target, port));
        }
        if self.access.local().await?.is_some() {
            let stream = transport::tcp(target, port, time).await;
            return Ok(Box::new(stream.map_err(|error| Cause::of(&error.to_string()).dialling(target, port))?));
        }
        // sshd serves nothing else while it resolves a name, so a dead name server would look like a dead host.
        let needs_no_dns = target == "localhost" || target.parse::<IpAddr>().is_ok();
        if needs_no_dns && !self.forwarding_is_off.load(Ordering::Relaxed) {
            let connection = self.access.link.connection(&self.access.shared).await?;
            match timeout(time, connection.forward(target, port)).await {
                Ok(Ok(channel)) => return Ok(Box::new(channel)),
                Ok(Err(OpenError::Prohibited)) => self.forwarding_is_off.store(true, Ordering::Relaxed),
                Ok(Err(OpenError::Failed(reason))) => match Cause::of(&reason) {
                    // Such as SELinux denying sshd what it allows a shell.
                    Cause::Other(_) => {}
                    cause => return Err(cause.dialling(target, port)),
                },
                Ok(Err(OpenError::Lost)) => return Err(dropped(())),
                Err(_) => return Err(Cause::TimedOut.dialling(target, port)),
            }
        }
        self.has_relayed_to_address.fetch_or(needs_no_dns, Ordering::Relaxed);
        let mut lease = self.pool.take().await?;
        let relay = timeout(time + GRACE, lease.shell.relay(target, port, time)).await;
        match relay.map_err(|_| Cause::TimedOut.dialling(target, port))?? {
            Relay::Connected => Ok(Box::new(lease.shell.channel.into_relay(lease.seat))),
            Relay::Failed(output) => {
                self.pool.give_back(lease);
                let cause = if output.status == KILLED { Cause::TimedOut } else { Cause::of(&output.stderr) };
                Err(cause.dialling(target, port))
            }
        }
    }

    fn named(&self, error: RemoteError) -> RemoteError {
        RemoteError { host: self.host().to_owned(), ..error }
    }
}

#[async_trait]
impl Remote for Machine {
    fn host(&self) -> &str {
        &self.access.target.name
    }

    async fn run(&self, script: Script) -> Result<Output> {
        self.run_script(&script).await.map_err(|error| self.named(error))
    }

    async fn dial(&self, target: &str, port: u16, timeout: Duration) -> Result<Box<dyn Stream>> {
        self.connect(target, port, timeout).await.map_err(|error| self.named(error))
    }

    async fn is_overloaded(&self) -> bool {
        timeout(LOAD_TIMEOUT, self.ask_for_load()).await.is_ok_and(|output| output.is_ok_and(|it| it.status == 0))
    }

    fn dials_take_a_session(&self) -> bool {
        self.has_relayed_to_address.load(Ordering::Relaxed)
    }

    async fn reconnect(&self) {
        self.pool.close_idle();
        self.access.link.retire().await;
        self.access.link.forget_failure().await;
        self.pool.forget_failure();
    }

    async fn close(&self) {
        self.pool.close_idle();
        self.access.link.close().await;
    }
}

impl Access {
    async fn local(&self) -> Result<Option<IpAddr>> {
        self.local.get_or_try_init(|| local::address(&self.target, &self.shared.options)).await.copied()
    }

    /// `None` if the server allows no further session while the `open` ones last.
    async fn session(&self, terminal: bool, open: &AtomicUsize) -> Result<Option<Channel>> {
        let (mut retries, mut has_reconnected) = (0, false);
        loop {
            let connection = self.link.connection(&self.shared).await?;
            match connection.exec(GREETER, terminal).await {
                Ok(channel) => return Ok(Some(channel)),
                // Nothing has run yet, so a connection that died while idle is simply made again.
                Err(OpenError::Lost) if !has_reconnected => has_reconnected = true,
                Err(OpenError::Lost) => return Err(dropped(())),
                Err(_) if open.load(Ordering::SeqCst) > 0 => return Ok(None),
                // sshd counts a closed session until its process has gone.
                Err(_) if retries < SESSION_RETRIES => {
                    sleep(Duration::from_millis(2 << retries)).await;
                    retries += 1;
                }
                Err(_) if connection.has_had_session() => self.link.retire().await,
                Err(_) => {
                    return Err(RemoteError::new(ErrorKind::Auth, "the server allows a login but no session")
                        .with_fix("Set MaxSessions to at least 1 in the host's sshd_config."));
                }
            }
        }
    }
}

#[async_trait]
impl Source for Access {
    async fn start_shell(&self, open: &AtomicUsize) -> Result<Option<Shell>> {
        let mut sudo = self.sudo.lock().await;
        loop {
            let (channel, user) = match self.local().await? {
                Some(address) => (local::session(address)?, local_user()),
                None => match self.session(sudo.needs_terminal, open).await? {
                    Some(channel) => (channel, self.link.user().await),
                    None => return Ok(None),
                },
            };
            if let Some(shell) = sudo.elevate(channel, &user, &self.shared.operator).await? {
                return Ok(Some(shell));
            }
        }
    }
}
