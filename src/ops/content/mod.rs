//! The files that Rust computes for a host.

mod authentication;
mod containerd;
mod control_plane;
mod credentials;
mod keepalived;
mod kubelet;
mod nfs;
mod pod_network;
mod registries;
#[cfg(test)]
mod tests;

use anyhow::Result;
use serde_json::Value;

pub use credentials::credential;

use super::Target;
use crate::cluster::paths::{PKI_DIR, RECORD};
use crate::cluster::record::{self, Record};
use crate::playbook::Content;

/// The first line of a file in which `#` starts a comment.
pub const HEADER: &str = "# Written by installer. Changes are overwritten.\n";

pub struct File {
    pub path: String,
    pub text: String,
    pub mode: u32,
    /// Why it is written anew, where a diff cannot say.
    pub reason: Option<String>,
}

impl File {
    pub fn public(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), mode: 0o644, reason: None }
    }

    pub fn secret(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { mode: 0o600, ..Self::public(path, text) }
    }

    fn json(path: &str, value: &Value) -> Self {
        Self::public(path, format!("{value:#}\n"))
    }

    pub fn is_secret(&self) -> bool {
        self.mode & 0o004 == 0
    }
}

pub async fn files(content: Content, target: &Target) -> Result<Vec<File>> {
    let pki = &target.goal.pki;
    Ok(match content {
        Content::Record => vec![record(target)?],
        Content::Authority => pki
            .files()
            .map(
                |(name, text, secret)| {
                    if secret { File::secret(pki_path(name), text) } else { File::public(pki_path(name), text) }
                },
            )
            .collect(),
        Content::ClusterCa => shared_ca(target, "ca.crt", &pki.kubernetes.cert)?,
        Content::EtcdCa => shared_ca(target, "etcd/ca.crt", &pki.etcd.cert)?,
        Content::EtcdUnit => vec![control_plane::etcd(target)?],
        Content::ApiServerUnit => vec![control_plane::api_server(target)?],
        Content::ControllerManagerUnit => vec![control_plane::controller_manager(target)?],
        Content::SchedulerUnit => vec![control_plane::scheduler(target)?],
        Content::Containerd => containerd::files(target).await?,
        Content::Authentication => authentication::files(target.goal.cluster())?,
        Content::Keepalived => vec![keepalived::config(target)?],
        Content::NfsExports => vec![nfs::exports(&target.goal)?],
        Content::RegistryTrust => vec![super::platform::registry::trust(&target.goal)?],
        Content::Kubelet => vec![kubelet::config(target)?],
        Content::KubeProxy => vec![kubelet::proxy_config(target)?],
        Content::PodNetwork => pod_network::files(target)?,
    })
}

fn pki_path(name: &str) -> String {
    format!("{PKI_DIR}/{name}")
}

/// A master has it already, beside its key.
fn shared_ca(target: &Target, name: &str, cert: &str) -> Result<Vec<File>> {
    let is_master = target.host()?.has(crate::cluster::Role::Master);
    Ok(if is_master { Vec::new() } else { vec![File::public(pki_path(name), cert)] })
}

fn record(target: &Target) -> Result<File> {
    let (goal, network, host) = (&target.goal, &target.goal.cluster().network, &target.host()?.name);
    let keeps_all = goal.masters.iter().chain(&goal.etcd).any(|(name, _)| name == host);
    let record = Record {
        version: record::VERSION,
        cluster_id: goal.pki.cluster_id(),
        pods: network.pods,
        services: network.services,
        node_prefix: network.node_prefix,
        domain: network.domain.clone(),
        kubernetes: kubernetes_version(target)?,
        host: host.clone(),
        members: if keeps_all {
            goal.layout.members.clone()
        } else {
            [(host.clone(), goal.layout.member(host)?)].into()
        },
    };
    Ok(File::json(RECORD, &serde_json::to_value(record)?))
}

/// An operation that pushes no binaries leaves the recorded version as it is.
fn kubernetes_version(target: &Target) -> Result<String> {
    let kept = target.facts()?.record.as_ref().filter(|_| !target.goal.inputs.operation.installs());
    Ok(kept.map_or(&target.goal.cluster().kubernetes.version, |record| &record.kubernetes).clone())
}
