//! Replacing every etcd member's data with one snapshot. The data that each had is kept beside it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use super::etcd::{peer_url, roster};
use super::etcd_membership::seal;
use super::snapshot_source;
use crate::cluster::paths::STATE_DIR;
use crate::event::Change;
use crate::host::{Edit, EtcdRestore};
use crate::kube::etcd::Etcd;
use crate::kube::{items, node_path, text_at};
use crate::ops::{Op, Target, node};
use crate::playbook::Restoring;

/// Clients remember revisions from after the snapshot, and from after earlier restores. No cluster writes this many a
/// second, so a revision taken from the time is above them all, and every watcher lists again.
const REVISIONS_PER_SECOND: i64 = 1_000_000;
/// `etcd-guard.sh` reads it.
const MARK: &str = "/installer/restored";
const CONTROL_PLANE: [&str; 4] = ["kube-controller-manager", "kube-scheduler", "kube-apiserver", "etcd"];

pub struct Restore(pub Arc<Target>, pub Restoring);

impl Restore {
    /// It names one restore, so that a resumed one never throws away what was written since.
    fn stamp(&self) -> String {
        let part = if self.1 == Restoring::Stop { "stopped" } else { "restored" };
        format!("{STATE_DIR}/{part}-{}", self.0.ctx.restored())
    }

    async fn stop(&self) -> Result<()> {
        // Disabled too, so that a reboot half-way brings no old member back.
        let (others, all) = (&CONTROL_PLANE[..3], CONTROL_PLANE);
        let edit = Edit::new("stop the control plane").disable(all).kill(others);
        let edit = if self.0.facts()?.has_own_unit("etcd") { edit.systemctl("stop", "etcd") } else { edit };
        self.0.client()?.apply(edit.touch(&self.stamp())).await
    }

    async fn replace_data(&self) -> Result<()> {
        let (target, ctx, began) = (&*self.0, &self.0.ctx, self.0.ctx.restored());
        let members: Vec<String> =
            ctx.topology.etcd.iter().map(|(name, address)| format!("{name}={}", peer_url(*address))).collect();
        let flags = vec![
            format!("--name={}", target.host()?.name),
            format!("--initial-cluster={}", members.join(",")),
            format!("--initial-advertise-peer-urls={}", peer_url(target.address()?)),
            format!("--skip-hash-check={}", snapshot_source::surviving_member(ctx).is_some()),
        ];
        let (data_dir, wal_dir) = (ctx.cluster().etcd_data_dir().to_owned(), ctx.cluster().etcd_wal_dir());
        let (snapshot, revision) = (snapshot_source::file(target).await?, began * REVISIONS_PER_SECOND);
        let program = if ctx.cluster().release().needs_etcdutl() { "etcdutl" } else { "etcdctl" };
        let edit = Edit::restoring_etcd(EtcdRestore { program, snapshot, data_dir, wal_dir, began, revision, flags });
        target.client()?.apply(seal(edit).touch(&self.stamp())).await
    }

    /// Those that the installer has set up, and that neither the inventory nor the masters' records have any more.
    async fn departed_nodes(&self) -> Result<Vec<String>> {
        let (ctx, nodes) = (&self.0.ctx, self.0.ctx.api.get("/api/v1/nodes").await?);
        let ours = items(&nodes, "/items").iter().filter(|it| it["metadata"]["annotations"][node::MANAGED].is_string());
        let names = ours.map(|node| text_at(node, "/metadata/name").to_owned());
        Ok(names.filter(|name| !ctx.layout.members.contains_key(name)).collect())
    }
}

#[async_trait]
impl Op for Restore {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.0.ctx;
        let has_stamp = async || self.0.client()?.exists(&self.stamp()).await;
        let (is_done, summary) = match self.1 {
            Restoring::Stop => (has_stamp().await?, "stop the control plane"),
            Restoring::Data => (has_stamp().await?, "replace etcd's data"),
            Restoring::Mark => {
                let mark = Etcd { host: &roster(ctx, "").await?.0, tls: &ctx.etcd_tls }.get(MARK).await?;
                (mark == Some(ctx.restored().to_string()), "mark older data as stale")
            }
            Restoring::Nodes => {
                let departed = self.departed_nodes().await?;
                return Ok(departed.iter().map(|name| Change::new(format!("delete the Node {name}"))).collect());
            }
        };
        Ok(Vec::from_iter((!is_done).then(|| Change::missing(summary))))
    }

    async fn apply(&mut self) -> Result<()> {
        let ctx = &self.0.ctx;
        match self.1 {
            Restoring::Stop => self.stop().await,
            Restoring::Data => self.replace_data().await,
            Restoring::Mark => {
                let mark = |_| async {
                    Etcd { host: &roster(ctx, "").await?.0, tls: &ctx.etcd_tls }
                        .put(MARK, &ctx.restored().to_string())
                        .await
                };
                self.0.wait("etcd to take a write", Duration::from_secs(30), mark).await
            }
            Restoring::Nodes => {
                for name in self.departed_nodes().await? {
                    ctx.api.delete(&node_path(&name)).await?;
                }
                Ok(())
            }
        }
    }
}
