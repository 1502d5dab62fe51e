//! Running a command as a pod sees the world, over SSH and so without the API.

use anyhow::{Context, Result};
use serde_json::Value;

use super::text_at;
use crate::remote::{Output, Remote, Script};
use crate::text::quote;

/// The file on the pod's node that holds the process id of its first container.
pub fn pid_file(pod: &Value) -> Result<String> {
    let id = text_at(pod, "/status/containerStatuses/0/containerID").strip_prefix("containerd://");
    let id = id.with_context(|| format!("pod {} has no running container", text_at(pod, "/metadata/name")))?;
    Ok(format!("/run/containerd/io.containerd.runtime.v2.task/k8s.io/{id}/init.pid"))
}

/// Runs `command` in the namespaces of the pod's first container. `node` is the host that runs it.
pub async fn exec_in_pod(node: &dyn Remote, pod: &Value, command: &[&str]) -> Result<Output> {
    let pid_file = quote(pid_file(pod)?);
    let words: Vec<String> = command.iter().map(quote).collect();
    let script = format!(
        "pid=$(<{pid_file}) && exec nsenter --target \"$pid\" --mount --net --pid --uts --setuid 65534 --setgid 65534 -- {}",
        words.join(" ")
    );
    Ok(node.run(Script::new(script)).await?)
}
