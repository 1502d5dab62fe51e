//! Keeps one logged-in connection to a server, making it again when it is lost.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use russh::keys::PublicKey;
use tokio::process::Command;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;

use super::channel::{Channel, Remarks};
use super::connection::{Connection, HandshakeError, OpenError};
use super::error::Result;
use super::identity::Keyring;
use super::login::log_in;
use super::prompt::Operator;
use super::refusal::{Cause, failed_handshake, unreachable, was_turned_away, with_banner};
use super::settings::{Settings, Target};
use super::trust::{Trust, Verdict, consent};
use super::{ConnectOptions, ErrorKind, RemoteError, Stream, transport};
use crate::secret::random;
use crate::sync::lock;

/// Below sshd's default MaxStartups of 10, which a bastion behind ProxyCommand applies to all our hosts together.
const HANDSHAKES: usize = 8;
const UPLOADS: usize = 6;
const HANDSHAKE_TIME: Duration = Duration::from_secs(15);
/// A ProxyCommand may have a login of its own to get through.
const PROXY_TIME: Duration = Duration::from_secs(60);
/// The pauses double from 0.1 s, and come to about 10 s in all.
const TURNED_AWAY_RETRIES: u32 = 6;
const MOST_JUMPS: usize = 8;

/// What all the hosts of a fleet have in common.
pub struct Shared {
    pub options: ConnectOptions,
    pub operator: Operator,
    pub keyring: Keyring,
    pub uploads: Semaphore,
    handshakes: Semaphore,
    jumps: std::sync::Mutex<HashMap<String, Arc<Link>>>,
}

impl Shared {
    pub fn new(options: &ConnectOptions) -> Self {
        let from_env = || std::env::var_os("INSTALLER_SSH_CONFIG").filter(|file| !file.is_empty()).map(PathBuf::from);
        Self {
            options: ConnectOptions { ssh_config: options.ssh_config.clone().or_else(from_env), ..options.clone() },
            operator: Operator::new(options.prompter.clone()),
            keyring: Keyring::default(),
            uploads: Semaphore::new(UPLOADS),
            handshakes: Semaphore::new(HANDSHAKES),
            jumps: Default::default(),
        }
    }
}

/// An error that callers get without a new attempt: for good if it is permanent, else for a moment.
pub struct Failure(RemoteError, Instant);

impl Failure {
    pub fn new(error: RemoteError) -> Self {
        Self(error, Instant::now())
    }

    pub fn check(failure: &Option<Self>) -> Result<()> {
        match failure {
            Some(Self(error, at)) if !error.is_passing() || at.elapsed() < Duration::from_secs(1) => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

pub struct Link {
    target: Target,
    /// How many jumps lie between this server and a host of the inventory.
    depth: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    settings: Option<Arc<Settings>>,
    connection: Option<Arc<Connection>>,
    failure: Option<Failure>,
    accepted: Option<PublicKey>,
}

impl Link {
    pub fn new(target: Target, depth: usize) -> Arc<Self> {
        Arc::new(Self { target, depth, state: Mutex::default() })
    }

    pub fn connection(self: &Arc<Self>, shared: &Arc<Shared>) -> BoxFuture<'static, Result<Arc<Connection>>> {
        let (this, shared) = (self.clone(), shared.clone());
        // In a task of its own, so that a caller who gives up does not abort the login that others wait for.
        let task = tokio::spawn(async move {
            let mut state = this.state.lock().await;
            if let Some(connection) = state.connection.as_ref().filter(|connection| !connection.handle.is_closed()) {
                return Ok(connection.clone());
            }
            Failure::check(&state.failure)?;
            let made = this.connect(&mut state, &shared).await.map(Arc::new);
            state.connection = made.as_ref().ok().cloned();
            state.failure = made.as_ref().err().cloned().map(Failure::new);
            made
        });
        Box::pin(async { task.await.map_err(|error| RemoteError::new(ErrorKind::Connect, error.to_string()))? })
    }

    /// The user that is logged in as, once that is known.
    pub async fn user(&self) -> String {
        self.state.lock().await.settings.as_ref().map(|settings| settings.user.clone()).unwrap_or_default()
    }

    /// Has the next caller connect afresh. The old connection ends with its last channel.
    pub async fn retire(&self) {
        self.state.lock().await.connection = None;
    }

    pub async fn forget_failure(&self) {
        self.state.lock().await.failure = None;
    }

    pub async fn close(&self) {
        // A login that is still under way is not waited for.
        if let Some(connection) = self.state.try_lock().ok().and_then(|mut state| state.connection.take()) {
            let _ = timeout(Duration::from_secs(1), connection.close()).await;
        }
    }

    async fn connect(&self, state: &mut State, shared: &Arc<Shared>) -> Result<Connection> {
        let settings = match &state.settings {
            Some(settings) => settings.clone(),
            None => Arc::new(Settings::resolve(&self.target, shared.options.ssh_config.as_deref()).await?),
        };
        state.settings = Some(settings.clone());
        let mut retries = 0;
        loop {
            let trust = Trust::load(&settings, state.accepted.as_ref());
            let (outcome, proxy) = self.handshake(&settings, trust.clone(), shared).await?;
            match outcome {
                Ok(mut connection) => {
                    let Shared { operator, keyring, .. } = &**shared;
                    let login = log_in(&mut connection.handle, &settings, operator, keyring, self.depth == 0).await;
                    login.map_err(|error| with_banner(error, &connection.banner.text()))?;
                    return Ok(connection);
                }
                Err(HandshakeError::Distrusted(verdict)) => match *verdict {
                    // Asked between connections, so that no server's login time runs out meanwhile.
                    Verdict::Unknown(key, flaw) => {
                        consent(&settings, &shared.options, &shared.operator, &key, flaw).await?;
                        // As in ssh, a file that cannot be written does not stop the login.
                        let _ = trust.record(&settings, &key);
                        state.accepted = Some(key);
                    }
                    Verdict::Refused(error) => return Err(error),
                    Verdict::Known => {}
                },
                Err(HandshakeError::Protocol(error)) => {
                    let proxy_said = proxy.map(|remarks| remarks.text()).unwrap_or_default();
                    if retries == TURNED_AWAY_RETRIES || !was_turned_away(&error, &proxy_said) {
                        return Err(failed_handshake(&settings, &error, &proxy_said));
                    }
                    tokio::time::sleep(Duration::from_millis((100 + u64::from(random::<1>()[0]) / 3) << retries)).await;
                    retries += 1;
                }
            }
        }
    }

    async fn handshake(
        &self,
        settings: &Settings,
        trust: Trust,
        shared: &Arc<Shared>,
    ) -> Result<(Result<Connection, HandshakeError>, Option<Remarks>)> {
        let (stream, remarks, time, _turn) = match settings.proxy_command() {
            Some(command) => {
                let turn = shared.handshakes.acquire().await;
                let mut shell = Command::new("sh");
                shell.arg("-c").arg(format!("exec {command}")).kill_on_drop(true);
                let failed = |error| RemoteError::new(ErrorKind::Connect, format!("cannot run ProxyCommand: {error}"));
                let proxy = Channel::of_process(&mut shell).map_err(failed)?;
                let remarks = proxy.remarks.clone();
                (Box::new(proxy) as Box<dyn Stream>, Some(remarks), PROXY_TIME, turn)
            }
            // Hosts that are down take no turn from those that are up.
            None => (self.reach(settings, shared).await?, None, HANDSHAKE_TIME, shared.handshakes.acquire().await),
        };
        let time = if settings.config.number("connecttimeout").is_some() { settings.connect_timeout() } else { time };
        let outcome = timeout(time, Connection::handshake(stream, settings, trust)).await;
        Ok((outcome.unwrap_or(Err(russh::Error::ConnectionTimeout.into())), remarks))
    }

    async fn reach(&self, settings: &Settings, shared: &Arc<Shared>) -> Result<Box<dyn Stream>> {
        let (host, port, time) = (&settings.host, settings.port, settings.connect_timeout());
        let Some(jump) = settings.jump() else {
            let stream = transport::tcp(host, port, time).await;
            return Ok(Box::new(stream.map_err(|error| unreachable(settings, &Cause::of(&error.to_string()), ""))?));
        };
        if self.depth == MOST_JUMPS {
            return Err(RemoteError::new(ErrorKind::Auth, "the ProxyJump hosts form a loop")
                .with_fix(format!("Set `ProxyJump none` for {} in the SSH configuration.", jump.name)));
        }
        let (name, depth) = (jump.name.clone(), self.depth + 1);
        let link =
            lock(&shared.jumps).entry(format!("{depth} {jump:?}")).or_insert_with(|| Link::new(jump, depth)).clone();
        let bastion = link.connection(shared).await.map_err(|error| match error.message.starts_with("jump host") {
            true => error,
            false => RemoteError { message: format!("jump host {name}: {}", error.message), ..error },
        })?;
        let cause = match timeout(time, bastion.forward(host, port)).await {
            Ok(Ok(channel)) => return Ok(Box::new(channel)),
            Ok(Err(OpenError::Prohibited)) => {
                let message = format!("jump host {name} does not allow forwarding to {host} port {port}");
                return Err(RemoteError::new(ErrorKind::Auth, message)
                    .with_fix(format!("Allow it on {name}: see AllowTcpForwarding and PermitOpen in sshd_config.")));
            }
            Ok(Err(OpenError::Failed(reason))) => Cause::of(&reason),
            Ok(Err(OpenError::Lost)) => Cause::Other("the connection to the jump host was lost".to_owned()),
            Err(_) => Cause::TimedOut,
        };
        Err(unreachable(settings, &cause, &format!(" from jump host {name}")))
    }
}
