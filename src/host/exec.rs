//! The operator's own command, and the installer's programs on a host.

use std::time::Duration;

use serde::Serialize;

use super::call::Call;
use super::client::HostClient;
use super::edit::Edit;
use crate::remote::RemoteError;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Executed {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl HostClient {
    /// No shell reads the words, and no log has them.
    pub async fn exec(&self, words: &[String], timeout: Duration) -> Result<Executed, RemoteError> {
        let call = Call::new("run the operator's command").set_list("words", words).deadline(timeout);
        let reply = self.probe(call.script(include_str!("sh/exec.sh"))).await?;
        let stdout = reply.find("stdout").unwrap_or_default().to_owned();
        Ok(Executed { status: reply.get("status").parse().unwrap_or(255), stdout, stderr: reply.stderr })
    }
}

impl Edit {
    /// A script that the host has already.
    pub fn run_file(self, path: &str, argument: &str) -> Self {
        self.command(["bash", path, argument])
    }
}
