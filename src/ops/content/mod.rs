//! The files that Rust computes for a host.

mod authentication;
mod containerd;
mod control_plane;
mod credentials;
mod haproxy;
mod keepalived;
mod kubelet;
mod nfs;
mod pod_network;
mod port_filter;
mod registries;
#[cfg(test)]
mod tests;

use anyhow::Result;
use serde_json::Value;

pub use credentials::credential;

use super::Target;
use crate::cluster::paths::{PKI_DIR, RECORD, RESTORED};
use crate::event::Operation;
use crate::playbook::Content;

/// The first line of a file in which `#` starts a comment.
pub const HEADER: &str = "# Written by installer. Changes are overwritten.\n";

/// For TLS 1.2. Go's default has CBC suites too.
const CIPHER_SUITES: [&str; 4] = [
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
];

#[derive(Clone)]
pub struct File {
    pub path: String,
    pub text: String,
    pub mode: u32,
    /// It holds no secret, whatever its mode.
    pub is_plain: bool,
    /// Why it is written anew, where a diff cannot say.
    pub reason: Option<String>,
}

impl File {
    pub fn public(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), mode: 0o644, is_plain: false, reason: None }
    }

    pub fn secret(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { mode: 0o600, ..Self::public(path, text) }
    }

    fn json(path: &str, value: &Value) -> Self {
        Self::public(path, format!("{value:#}\n"))
    }

    /// As the CIS benchmark wants a component's configuration.
    fn for_root_alone(self) -> Self {
        Self { mode: 0o600, is_plain: true, ..self }
    }

    pub fn parts(&self) -> (&str, &str, u32) {
        (&self.path, &self.text, self.mode)
    }

    pub fn is_secret(&self) -> bool {
        self.mode & 0o004 == 0 && !self.is_plain
    }
}

pub async fn files(content: Content, target: &Target) -> Result<Vec<File>> {
    let pki = &target.ctx.pki;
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
        Content::Authentication => authentication::files(target.ctx.cluster())?,
        Content::Haproxy => vec![haproxy::config(target, false).await?],
        Content::FinalHaproxy => vec![haproxy::config(target, true).await?],
        Content::Restored => {
            let began = target.ctx.restored();
            Vec::from_iter((began > 0).then(|| File::public(RESTORED, format!("{began}\n"))))
        }
        Content::Keepalived => vec![keepalived::config(target)?],
        Content::NfsExports => vec![nfs::exports(&target.ctx)?],
        Content::RegistryTrust => vec![super::platform::registry::trust(&target.ctx)?],
        Content::Kubelet => vec![kubelet::config(target)?, kubelet::unit(target)?],
        Content::KubeProxy => vec![kubelet::proxy_config(target)?],
        Content::PortFilter => port_filter::files(target).await?,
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
    let (ctx, operation) = (&target.ctx, &target.ctx.inputs.operation);
    let mut record = ctx.layout.record(ctx.cluster(), ctx.pki.cluster_id(), target.host()?)?;
    // An operation that pushes no binaries leaves the recorded version as it is.
    if let Some(held) = target.facts()?.record.as_ref().filter(|_| !operation.installs()) {
        record.kubernetes.clone_from(&held.kubernetes);
    }
    // A name that only comes from the inventory's file name changes with that, and means nothing.
    if *operation != Operation::Apply || !ctx.cluster().origins.has("name") {
        record.name = ctx.installed.name.clone().or(record.name);
    }
    Ok(File::json(RECORD, &serde_json::to_value(record)?))
}
