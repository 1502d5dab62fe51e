//! Running scripts on hosts, and opening connections from them.
//!
//! From the bottom up: `settings` says how to reach a host, `link` keeps a `connection` to it, `pool`
//! keeps root `shell`s on that connection, and `machine` is the [`Remote`] made of them.

mod connection;
mod dial;
mod channel;
mod elevate;
mod identity;
mod known_hosts;
mod link;
mod local;
mod login;
mod machine;
mod pool;
mod prompt;
mod refusal;
mod settings;
mod shell;
mod ssh_config;
mod transport;
mod trust;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::cluster::{Cluster, Host};
use crate::secret::random;
use crate::sync::lock;

pub use prompt::{Prompter, Question};


/// One host. It connects on first use, and again after a dropped connection.
#[async_trait]
pub trait Remote: Send + Sync {
    /// The inventory's name for it.
    fn host(&self) -> &str;

    /// Runs a script as root in bash, with `LC_ALL=C` and a `PATH` that has `/usr/local/bin` and the
    /// `sbin` folders. `SSH_CONNECTION` is set. A non-zero exit is no error here.
    async fn run(&self, script: Script) -> Result<Output, RemoteError>;

    /// Opens a TCP connection from the host, which resolves `target` itself.
    async fn dial(&self, target: &str, port: u16, timeout: Duration) -> Result<Box<dyn Stream>, RemoteError>;

    /// Whether a connection dialled to an address keeps a session from scripts for as long as it is open.
    fn dials_take_a_session(&self) -> bool {
        true
    }

    async fn close(&self);
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Neither the text nor the input appears on a command line.
#[derive(Clone)]
pub struct Script {
    pub text: String,
    pub input: Input,
    pub timeout: Duration,
}

/// The script's standard input.
#[derive(Clone)]
pub enum Input {
    None,
    Bytes(Vec<u8>),
    /// A local file, streamed.
    File(PathBuf),
}

impl Script {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), input: Input::None, timeout: Duration::from_secs(60) }
    }

    pub fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{host}: {message}")]
pub struct RemoteError {
    pub host: String,
    pub kind: ErrorKind,
    pub message: String,
    /// What the operator can do about it, where that is known.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Connect,
    Auth,
    HostKey,
    Sudo,
    /// The connection was lost while a script ran, so its effect is unknown.
    Dropped,
    /// A script ran past its time.
    Timeout,
    /// The host is fine, but what it dialled did not answer.
    Dial,
    /// A script's input could not be read on this machine, or its output was too large to keep.
    Transfer,
}

impl RemoteError {
    /// The host's name is filled in as the error leaves this module.
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { host: String::new(), kind, message: message.into(), fix: None }
    }

    fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Whether trying again may help.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, ErrorKind::Connect | ErrorKind::Dropped)
    }

    /// Whether such an error is the cause of another.
    pub fn is_passing_in(error: &anyhow::Error) -> bool {
        error.chain().any(|cause| cause.downcast_ref().is_some_and(Self::is_passing))
    }
}

/// What the command line says about connecting.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConnectOptions {
    /// Trust and record the key of a host that is not yet in known_hosts (a changed key is still refused)
    #[arg(long)]
    pub accept_new_host_keys: bool,
    /// Read this file instead of ~/.ssh/config, as `ssh -F` does [env: INSTALLER_SSH_CONFIG]
    #[arg(long, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// Work on this machine directly, without SSH, where the inventory marks a host as local
    #[arg(long)]
    pub allow_local: bool,
    /// Asks about host keys, passphrases and passwords. Without one, nothing is asked.
    #[arg(skip)]
    pub prompter: Option<Prompter>,
}

/// What the connections of one command share, such as the operator's answers.
#[derive(Clone)]
pub struct Connector(Arc<link::Shared>);

impl Connector {
    pub fn new(options: &ConnectOptions) -> Self {
        Self(Arc::new(link::Shared::new(options)))
    }

    /// Connects to nothing yet.
    pub fn remote(&self, cluster: &Cluster, host: &Host) -> Arc<dyn Remote> {
        let target = settings::Target { name: host.name.clone(), address: host.address, ssh: cluster.ssh_for(host) };
        Arc::new(machine::Machine::new(target, &self.0))
    }

    /// When the operator was last asked for a password or about a host key.
    pub fn last_prompt(&self) -> Option<std::time::Instant> {
        self.0.operator.last_prompt()
    }
}

type Result<T, E = RemoteError> = std::result::Result<T, E>;
