//! etcd snapshots: one that stays on a member before an upgrade, and one that goes into a backup file.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::etcd::roster;
use crate::cluster::paths::{SNAPSHOT_DIR, STATE_DIR};
use crate::event::{Change, Operation};
use crate::ops::{Op, Target};
use crate::remote::Script;
use crate::secret::Secret;
use crate::store::Backup;
use crate::text::quote;

const CHUNK_MIB: u64 = 32;

pub struct Snapshot(pub Arc<Target>);

impl Snapshot {
    fn path(&self) -> String {
        match &self.0.goal.inputs.operation {
            Operation::Backup { .. } => format!("{SNAPSHOT_DIR}/backup.db"),
            _ => format!("{SNAPSHOT_DIR}/before-{}.db", self.0.goal.cluster().kubernetes.version),
        }
    }

    /// It tells this upgrade's snapshot from that of an earlier attempt, after which the cluster ran on.
    fn stamp(&self) -> String {
        match self.0.goal.inputs.operation {
            Operation::Upgrade { began: began @ 1.., .. } => format!("{STATE_DIR}/snapshot-{began}"),
            _ => self.path(),
        }
    }
}

pub(super) async fn download(host: &Target, path: &str) -> Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new()?;
    for chunk in 0.. {
        let read = format!("dd if={} bs=1M skip={} count={CHUNK_MIB} status=none", quote(path), chunk * CHUNK_MIB);
        let output = host.remote()?.run(Script::new(read).timeout(std::time::Duration::from_secs(600))).await?;
        ensure!(output.status == 0, "cannot read the snapshot: {}", output.stderr.trim());
        file.write_all(&output.stdout)?;
        if (output.stdout.len() as u64) < CHUNK_MIB << 20 {
            break;
        }
    }
    Ok(file)
}

#[async_trait]
impl Op for Snapshot {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let goal = &self.0.goal;
        if let Operation::Backup { file, .. } = &goal.inputs.operation {
            return Ok(vec![Change::new(format!("write the backup {}", file.display()))]);
        }
        // A resumed upgrade keeps the snapshot from before it began.
        for (member, _) in &goal.etcd {
            if self.0.on(member).read(&format!("test -e {}", quote(self.stamp()))).await.is_ok() {
                return Ok(Vec::new());
            }
        }
        Ok(vec![Change::new(format!("save an etcd snapshot as {} on a member", self.path()))])
    }

    async fn apply(&mut self) -> Result<()> {
        let goal = &self.0.goal;
        let member = self.0.on(roster(goal, "").await?.0.host());
        let script = goal.inputs.templates.source("scripts/etcd-snapshot.sh")?;
        let [path, stamp] = [self.path(), self.stamp()].map(quote);
        if matches!(goal.inputs.operation, Operation::Upgrade { .. }) {
            member.change(&format!("[[ ! -e {path} ]] || mv --backup=numbered {path} {path}.earlier")).await?;
        }
        member.change(&format!("set -- {path}\n{script}\ntouch {stamp}")).await?;
        let Operation::Backup { file, .. } = &goal.inputs.operation else { return Ok(()) };
        let snapshot = download(&member, &self.path()).await;
        member.change(&format!("rm -f {}", quote(self.path()))).await?;
        let mut record = member.facts()?.record.clone().context("the member has no record of the cluster")?;
        record.members = goal.layout.members.clone();
        let pki = goal.pki.files().map(|(name, text, _)| (name.to_owned(), Secret::new(text))).collect();
        let backup = Backup { time: crate::event::now(), record, pki, snapshot: snapshot? };
        let (file, encryption) = (file.clone(), goal.inputs.encryption.clone());
        let written = tokio::task::spawn_blocking(move || {
            backup.write(&file, encryption.as_ref()).with_context(|| format!("cannot write {}", file.display()))
        });
        written.await?
    }
}
