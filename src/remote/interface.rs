//! What the transport offers of one host.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};

use super::error::{RemoteError, Result};

/// A time limit is at most this many times as long while its host is overloaded.
pub const OVERLOAD_FACTOR: u32 = 5;

/// One host. It connects on first use, and again after a dropped connection.
#[async_trait]
pub trait Remote: Send + Sync {
    /// The inventory's name for it.
    fn host(&self) -> &str;

    /// Runs a script as root in bash, with `LC_ALL=C` and a `PATH` that has `/usr/local/bin` and the
    /// `sbin` directories. `SSH_CONNECTION` is set. A non-zero exit is no error here.
    async fn run(&self, script: Script) -> Result<Output, RemoteError>;

    /// Opens a TCP connection from the host, which resolves `target` itself.
    async fn dial(&self, target: &str, port: u16, timeout: Duration) -> Result<Box<dyn Stream>, RemoteError>;

    /// Whether work there is slow at this moment because it waits for a processor.
    async fn is_overloaded(&self) -> bool {
        false
    }

    /// Whether a connection dialled to an address keeps a session from scripts for as long as it is open.
    fn dials_take_a_session(&self) -> bool {
        true
    }

    /// For a host that reboots: the next use logs in afresh, even after a login was refused.
    async fn reconnect(&self) {}

    async fn close(&self);
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Neither the text nor the input appears on a command line.
#[derive(Clone)]
pub struct Script {
    pub text: String,
    pub input: Input,
    /// For each mebibyte of a file to be taken, and then for the script to end.
    pub timeout: Duration,
    /// Whether the time-out is [extended](OVERLOAD_FACTOR) on an overloaded host.
    pub allows_for_load: bool,
}

/// The script's standard input.
#[derive(Clone)]
pub enum Input {
    None,
    Bytes(Vec<u8>),
    /// A local file, streamed from this byte on.
    File {
        path: PathBuf,
        from: u64,
    },
}

impl Input {
    pub fn file(path: PathBuf) -> Self {
        Self::File { path, from: 0 }
    }
}

impl Script {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), input: Input::None, timeout: Duration::from_secs(60), allows_for_load: false }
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
