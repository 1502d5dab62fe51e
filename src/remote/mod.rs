//! Running scripts on hosts, and opening connections from them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::cluster::Cluster;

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
}

impl RemoteError {
    /// Whether trying again may help.
    pub fn is_passing(&self) -> bool {
        matches!(self.kind, ErrorKind::Connect | ErrorKind::Dropped)
    }
}

/// What the command line says about connecting.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConnectOptions {}

/// Every host of a cluster, by name.
#[derive(Clone, Default)]
pub struct Fleet(BTreeMap<String, Arc<dyn Remote>>);

impl Fleet {
    /// Connects to nothing yet.
    pub fn new(_cluster: &Cluster, _options: &ConnectOptions) -> Self {
        Self::default()
    }

    pub fn of(remotes: impl IntoIterator<Item = Arc<dyn Remote>>) -> Self {
        Self(remotes.into_iter().map(|remote| (remote.host().to_owned(), remote)).collect())
    }

    pub fn get(&self, host: &str) -> Result<Arc<dyn Remote>, RemoteError> {
        self.0.get(host).cloned().ok_or_else(|| RemoteError {
            host: host.to_owned(),
            kind: ErrorKind::Connect,
            message: "it is not in the inventory".to_owned(),
            fix: None,
        })
    }

    pub async fn close(&self) {
        futures::future::join_all(self.0.values().map(|remote| remote.close())).await;
    }
}
