//! Replacing every etcd member's data with one snapshot. The data that each had is kept beside it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use super::etcd::{peer_url, roster};
use super::snapshot_source;
use super::standing::seal;
use crate::cluster::paths::STATE_DIR;
use crate::event::Change;
use crate::kube::etcd::Etcd;
use crate::kube::{items, node_path, text_at};
use crate::ops::{Op, Target, node};
use crate::playbook::Restoring;
use crate::remote::Input;
use crate::text::{bash_array, quote};

/// Clients remember revisions from after the snapshot, and from after earlier restores. No cluster writes this many a
/// second, so a revision taken from the time is above them all, and every watcher lists again.
const REVISIONS_PER_SECOND: i64 = 1_000_000;
/// `etcd-guard.sh` reads it.
const MARK: &str = "/installer/restored";

pub struct Restore(pub Arc<Target>, pub Restoring);

impl Restore {
    /// It names one restore, so that a resumed one never throws away what was written since.
    fn stamp(&self) -> String {
        let part = if self.1 == Restoring::Stop { "stopped" } else { "restored" };
        format!("{STATE_DIR}/{part}-{}", self.0.goal.restored())
    }

    async fn stop(&self) -> Result<()> {
        // Disabled too, so that a reboot half-way brings no old member back.
        let script = format!(
            r#"for unit in kube-controller-manager kube-scheduler kube-apiserver etcd; do
  rm -f "/etc/systemd/system/multi-user.target.wants/$unit.service"
  [[ -e /etc/systemd/system/$unit.service ]] || continue
  # Without a quorum, the others would take until their time-out.
  systemctl stop --no-block "$unit"
  [[ $unit == etcd ]] || systemctl kill -s KILL "$unit" 2>/dev/null || true
  systemctl stop "$unit"
done
: >{}"#,
            self.stamp()
        );
        self.0.change(&script).await.map(drop)
    }

    async fn replace_data(&self) -> Result<()> {
        let (target, goal, began) = (&*self.0, &self.0.goal, self.0.goal.restored());
        let members: Vec<String> =
            goal.etcd.iter().map(|(name, address)| format!("{name}={}", peer_url(*address))).collect();
        let options = [
            format!("--name={}", target.host()?.name),
            format!("--initial-cluster={}", members.join(",")),
            format!("--initial-advertise-peer-urls={}", peer_url(target.address()?)),
            format!("--skip-hash-check={}", snapshot_source::surviving_member(goal).is_some()),
        ];
        let script = format!(
            "data={} wal={} began={began} revision={}\n{}{}{}\n: >{}",
            quote(goal.cluster().etcd_data_dir()),
            quote(goal.cluster().etcd_wal_dir()),
            began * REVISIONS_PER_SECOND,
            bash_array("options", options),
            include_str!("restore.sh"),
            seal(),
            self.stamp(),
        );
        target.receive(&script, Input::File(snapshot_source::file(target).await?)).await.map(drop)
    }

    /// Those that the installer has set up, and that neither the inventory nor the masters' records have any more.
    async fn departed_nodes(&self) -> Result<Vec<String>> {
        let (goal, nodes) = (&self.0.goal, self.0.goal.api.get("/api/v1/nodes").await?);
        let ours = items(&nodes, "/items").iter().filter(|it| it["metadata"]["annotations"][node::MANAGED].is_string());
        let names = ours.map(|node| text_at(node, "/metadata/name").to_owned());
        Ok(names.filter(|name| !goal.layout.members.contains_key(name)).collect())
    }
}

#[async_trait]
impl Op for Restore {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let goal = &self.0.goal;
        let has_stamp =
            async || anyhow::Ok(!self.0.read(&format!("[[ ! -e {} ]] || echo done", self.stamp())).await?.is_empty());
        let (is_done, summary) = match self.1 {
            Restoring::Stop => (has_stamp().await?, "stop the control plane"),
            Restoring::Data => (has_stamp().await?, "replace etcd's data"),
            Restoring::Mark => {
                let mark = Etcd { host: &*roster(goal, "").await?.0, tls: &goal.etcd_tls }.get(MARK).await?;
                (mark == Some(goal.restored().to_string()), "mark older data as stale")
            }
            Restoring::Nodes => {
                let departed = self.departed_nodes().await?;
                return Ok(departed.iter().map(|name| Change::new(format!("delete the Node {name}"))).collect());
            }
        };
        Ok(Vec::from_iter((!is_done).then(|| Change::missing(summary))))
    }

    async fn apply(&mut self) -> Result<()> {
        let goal = &self.0.goal;
        match self.1 {
            Restoring::Stop => self.stop().await,
            Restoring::Data => self.replace_data().await,
            Restoring::Mark => {
                let mark = |_| async {
                    Etcd { host: &*roster(goal, "").await?.0, tls: &goal.etcd_tls }
                        .put(MARK, &goal.restored().to_string())
                        .await
                };
                self.0.wait("etcd to take a write", Duration::from_secs(30), mark).await
            }
            Restoring::Nodes => {
                for name in self.departed_nodes().await? {
                    goal.api.delete(&node_path(&name)).await?;
                }
                Ok(())
            }
        }
    }
}
