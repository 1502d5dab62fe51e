//! One host: the only caller of the transport. Every call goes into the debug log.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::call::Call;
use super::host_state::SharedState;
use super::reply::Reply;
use crate::remote::{ErrorKind, Remote, RemoteError, Script, Stream};
use crate::secret::nonce;
use crate::text::last_lines;

#[derive(Clone)]
pub struct HostClient {
    name: Arc<str>,
    /// The error of a host that has been given up on.
    pub(super) remote: Result<Arc<dyn Remote>, RemoteError>,
    pub(super) state: Arc<SharedState>,
    /// An edit is refused once the host's lock has another token.
    pub(super) lock_token: Arc<str>,
    /// The edits of one step wait for each other, across lost connections.
    pub(super) step: String,
}

impl HostClient {
    pub fn new(remote: Arc<dyn Remote>) -> Self {
        Self {
            name: remote.host().into(),
            remote: Ok(remote),
            state: Arc::default(),
            lock_token: "".into(),
            step: String::new(),
        }
    }

    /// The inventory's name for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn for_step(self, step: &str) -> Self {
        Self { step: step.to_owned(), ..self }
    }

    async fn send(&self, call: Call) -> Result<Reply, RemoteError> {
        let (mark, began, host) = (nonce(), Instant::now(), self.name());
        call.commands().for_each(|command| tracing::debug!(host, "$ {command}"));
        let script = Script {
            text: call.encode(&mark),
            input: call.input,
            timeout: call.timeout,
            allows_for_load: call.allows_for_load,
        };
        let output = self.remote.clone()?.run(script).await;
        let ms = began.elapsed().as_millis();
        let output = output.inspect_err(|error| tracing::info!(host, ms, error = error.message, "{}", call.name))?;
        tracing::info!(host, ms, exit_status = output.status, "{}", call.name);
        if output.status != 0 {
            tracing::debug!(host, "stderr: {}", last_lines(&output.stderr, 6));
        }
        let mut reply = Reply::parse(&output.stdout, &mark);
        (reply.status, reply.stderr) = (output.status, output.stderr);
        Ok(reply)
    }

    /// Runs a script that changes nothing, and in which a command may fail.
    pub async fn probe(&self, call: Call) -> Result<Reply, RemoteError> {
        let reply = self.send(call).await?;
        if reply.find("end").is_some() {
            return Ok(reply);
        }
        let message = format!("{} (exit status {})", last_lines(&reply.stderr, 6), reply.status);
        Err(RemoteError { host: self.name().to_owned(), kind: ErrorKind::Dropped, message, fix: None })
    }

    /// Runs a script up to its first failing command. The error never quotes a named section, which may hold keys.
    pub(super) async fn run(&self, call: Call) -> Result<Reply> {
        let name = call.name;
        let reply = self.send(call.after(Call::new(name).command(["set", "-euo", "pipefail"]))).await?;
        if reply.status != 0 {
            let said = if reply.stderr.trim().is_empty() { reply.text() } else { &reply.stderr };
            ensure!(!said.trim().is_empty(), "could not {name}: a command failed with exit status {}", reply.status);
            bail!("{} (exit status {})", last_lines(said, 6), reply.status);
        }
        ensure!(reply.find("end").is_some(), "could not {name}: the host's reply is incomplete");
        Ok(reply)
    }

    /// Opens a TCP connection from the host, which resolves `target` itself.
    pub async fn connect(&self, target: &str, port: u16, timeout: Duration) -> Result<Box<dyn Stream>, RemoteError> {
        let began = Instant::now();
        let stream = self.remote.clone()?.dial(target, port, timeout).await;
        let error = stream.as_ref().err().map(|error| &error.message);
        tracing::debug!(host = self.name(), ms = began.elapsed().as_millis(), error, "connect to {target}:{port}");
        stream
    }

    /// Whether work there is slow at this moment because it waits for a processor.
    pub async fn is_overloaded(&self) -> bool {
        match &self.remote {
            Ok(remote) => remote.is_overloaded().await,
            Err(_) => false,
        }
    }

    pub async fn reconnect(&self) {
        if let Ok(remote) = &self.remote {
            remote.reconnect().await;
        }
    }

    /// Whether an open connection keeps an SSH session from scripts.
    pub fn connections_take_a_session(&self) -> bool {
        self.remote.as_ref().is_ok_and(|remote| remote.dials_take_a_session())
    }
}
