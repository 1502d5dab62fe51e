//! The files that Rust computes for a host.

mod audit;
mod authentication;
mod backups;
mod containerd;
mod control_plane;
mod credentials;
mod file;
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

use super::Target;
use crate::cluster::paths::{KEYRING_FILE, RECORD, RESTORED};
use crate::event::Operation;
use crate::pki::{Keyring, Pki, certificates};
use crate::playbook::Content;
use file::{SIGNING_CA, pki_path};

pub use backups::{BACKUP_SCRIPT, digest as backups_digest};
pub use credentials::credential;
pub use file::{File, HEADER};

pub async fn files(content: Content, target: &Target) -> Result<Vec<File>> {
    let pki = &target.ctx.pki;
    Ok(match content {
        Content::Record => vec![record(target)?],
        Content::Authority => authority(pki),
        Content::Keyring => Vec::from_iter(pki.keyring.as_ref().map(keyring)),
        Content::ProvenKeyring => Vec::from_iter(pki.keyring.as_ref().map(|held| keyring(&held.proven()))),
        Content::ScheduledBackups => backups::files(target)?,
        Content::ClusterCa => shared_ca(target, "ca.crt", &pki.kubernetes.cert)?,
        Content::EtcdCa => shared_ca(target, "etcd/ca.crt", &pki.etcd.cert)?,
        Content::EtcdUnit => vec![control_plane::etcd(target)?],
        Content::ApiServerUnit => vec![control_plane::api_server(target)?],
        Content::ControllerManagerUnit => vec![control_plane::controller_manager(target)?],
        Content::SchedulerUnit => vec![control_plane::scheduler(target)?],
        Content::Containerd => containerd::files(target).await?,
        Content::Authentication => authentication::files(target.ctx.cluster(), &pki.kubernetes.cert)?,
        Content::AuditWebhook => Vec::from_iter(audit::webhook(target.ctx.cluster())),
        Content::LocalBalancer => vec![haproxy::local(target)?],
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

fn keyring(keyring: &Keyring) -> File {
    File::secret(KEYRING_FILE, keyring.text())
}

/// The keyring comes first, as it alone tells that the other files are meant to differ between masters.
fn authority(pki: &Pki) -> Vec<File> {
    let shared = pki.files().map(|(name, text, is_secret)| match is_secret {
        true => File::secret(pki_path(name), text),
        false => File::public(pki_path(name), text),
    });
    let signer = certificates(&pki.kubernetes.cert).into_iter().take(1).map(|cert| File::public(SIGNING_CA, cert));
    pki.keyring.iter().map(keyring).chain(shared).chain(signer).collect()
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
