//! Replacing an etcd member's data with a backup's snapshot. The data that it had is kept beside it.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::etcd::peer_url;
use super::standing::seal;
use crate::cluster::paths::{ETCD_DATA_DIR, STATE_DIR};
use crate::event::{Change, Operation};
use crate::ops::{Op, Target};
use crate::playbook::Restoring;
use crate::remote::Input;
use crate::text::quote;

/// Clients remember revisions from after the snapshot. Starting far above them, with all earlier ones
/// marked as compacted, makes every watcher list again.
const REVISION_BUMP: u64 = 1_000_000_000;

pub struct Restore(pub Arc<Target>, pub Restoring);

impl Restore {
    /// It names one restore, so that a resumed one never throws away what was written since.
    fn stamp(&self) -> Result<(i64, String)> {
        let Operation::Restore { began, .. } = &self.0.goal.inputs.operation else {
            anyhow::bail!("this is no restore")
        };
        let part = if self.1 == Restoring::Stop { "stopped" } else { "restored" };
        Ok((*began, format!("{STATE_DIR}/{part}-{began}")))
    }
}

#[async_trait]
impl Op for Restore {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let done = self.0.read(&format!("[[ ! -e {} ]] || echo done", self.stamp()?.1)).await?;
        let summary = match self.1 {
            Restoring::Stop => "stop the control plane",
            Restoring::Data => "replace etcd's data with the backup's",
        };
        Ok(done.is_empty().then(|| Change::missing(summary)).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (target, (began, stamp)) = (&*self.0, self.stamp()?);
        if self.1 == Restoring::Stop {
            // Disabled too, so that a reboot half-way brings no old member back.
            let script = format!(
                r#"for unit in kube-controller-manager kube-scheduler kube-apiserver etcd; do
  rm -f "/etc/systemd/system/multi-user.target.wants/$unit.service"
  [[ ! -e /etc/systemd/system/$unit.service ]] || systemctl stop "$unit"
done
: >{stamp}"#
            );
            return target.change(&script).await.map(drop);
        }
        let backup = target.goal.inputs.backup.as_ref().context("no backup was read")?;
        let members: Vec<String> =
            target.goal.etcd.iter().map(|(name, address)| format!("{name}={}", peer_url(*address))).collect();
        let script = format!(
            r#"work={ETCD_DATA_DIR}/restoring
mkdir -p {ETCD_DATA_DIR}; chmod 700 {ETCD_DATA_DIR}; rm -rf "$work"; mkdir "$work"
cat >"$work/snapshot.db"
guard
etcdctl snapshot restore "$work/snapshot.db" --data-dir "$work/data" --name {} --initial-cluster {} \
  --initial-advertise-peer-urls {} --initial-cluster-token restored-{began} --bump-revision {REVISION_BUMP} --mark-compacted
sync -f "$work"
if [[ -e {ETCD_DATA_DIR}/member ]]; then mv -T --backup=numbered {ETCD_DATA_DIR}/member {ETCD_DATA_DIR}/before-restore-{began}; fi
mv -T "$work/data/member" {ETCD_DATA_DIR}/member
rm -rf "$work"
{}
: >{stamp}"#,
            quote(&target.host()?.name),
            quote(members.join(",")),
            peer_url(target.address()?),
            seal(),
        );
        target.receive(&script, Input::File(backup.snapshot.path().to_owned())).await.map(drop)
    }
}
