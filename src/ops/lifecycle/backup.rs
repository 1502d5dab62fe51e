//! etcd snapshots: one that stays on a member before an upgrade, and one that goes into a backup file.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::etcd::roster;
use crate::cluster::paths::{SNAPSHOT_DIR, STATE_DIR};
use crate::event::{Change, Operation};
use crate::host::Edit;
use crate::ops::{Op, Target};
use crate::store::Backup;

pub struct Snapshot(pub Arc<Target>);

impl Snapshot {
    fn path(&self) -> String {
        match &self.0.ctx.inputs.operation {
            Operation::Backup { .. } => format!("{SNAPSHOT_DIR}/backup.db"),
            _ => format!("{SNAPSHOT_DIR}/before-{}.db", self.0.ctx.cluster().kubernetes.version),
        }
    }

    /// It tells this upgrade's snapshot from that of an earlier attempt, after which the cluster ran on.
    fn stamp(&self) -> String {
        match self.0.ctx.inputs.operation {
            Operation::Upgrade { began: began @ 1.., .. } => format!("{STATE_DIR}/snapshot-{began}"),
            _ => self.path(),
        }
    }
}

#[async_trait]
impl Op for Snapshot {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.0.ctx;
        if let Operation::Backup { file, .. } = &ctx.inputs.operation {
            return Ok(vec![Change::new(format!("write the backup {}", file.display()))]);
        }
        // A resumed upgrade keeps the snapshot from before it began.
        for (member, _) in &ctx.topology.etcd {
            let has =
                async |path: String| async { self.0.on(member).client()?.exists(&path).await }.await.unwrap_or(false);
            if has(self.stamp()).await && has(self.path()).await {
                return Ok(Vec::new());
            }
        }
        Ok(vec![Change::new(format!("save an etcd snapshot as {} on a member", self.path()))])
    }

    async fn apply(&mut self) -> Result<()> {
        let ctx = &self.0.ctx;
        let member = self.0.on(roster(ctx, "").await?.0.name());
        let script = ctx.inputs.templates.source("scripts/etcd-snapshot.sh")?;
        let (host, path, mut edit) = (member.client()?, self.path(), Edit::new("save an etcd snapshot"));
        if matches!(ctx.inputs.operation, Operation::Upgrade { .. }) {
            edit = edit.set_aside(&path, &format!("{path}.earlier"));
        }
        host.apply(edit.run_script(script, &path).touch(&self.stamp())).await?;
        let Operation::Backup { file, .. } = &ctx.inputs.operation else { return Ok(()) };
        let snapshot = host.download(&path).await.context("cannot read the snapshot");
        host.apply(Edit::new("delete the snapshot").delete([&path])).await?;
        let mut record = member.facts()?.record.clone().context("the member has no record of the cluster")?;
        record.members = ctx.layout.members.clone();
        let pki = ctx.pki.for_backup();
        let backup = Backup { time: crate::event::now(), record, pki, snapshot: snapshot? };
        let (file, encryption) = (file.clone(), ctx.inputs.encryption.clone());
        let written = tokio::task::spawn_blocking(move || {
            backup.write(&file, encryption.as_ref()).with_context(|| format!("cannot write {}", file.display()))
        });
        written.await?
    }
}
