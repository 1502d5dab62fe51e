//! With new settings or keys, the first master takes a backup at once, and the others try the destination.

use std::slice::from_ref;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::content::{BACKUP_SCRIPT, backups_digest};
use super::{Op, Target};
use crate::cluster::paths::BACKUPS_TRIED;
use crate::digest::sha256_hex;
use crate::event::{Change, Stage};
use crate::host::{Edit, Query};

pub struct FirstBackup(pub Arc<Target>);

impl FirstBackup {
    fn is_first_master(&self) -> bool {
        self.0.ctx.topology.masters.first().map(|(name, _)| name) == self.0.host.as_ref()
    }

    fn digest(&self) -> String {
        let keys = self.0.ctx.pki.files().filter(|_| self.is_first_master()).map(|(_, text, _)| text);
        sha256_hex(backups_digest(&self.0) + &keys.collect::<String>())
    }
}

#[async_trait]
impl Op for FirstBackup {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        // Each backup pushes an older one out, so a rotation takes only one.
        let rotation = self.0.ctx.pki.keyring.as_ref().and_then(|keyring| keyring.unfinished());
        let (stamp, is_early) =
            (BACKUPS_TRIED.to_owned(), rotation.is_some_and(|rotation| rotation.stage < Stage::Retire));
        let seen = self.0.client()?.state(Query { texts: from_ref(&stamp), ..Query::default() }).await?;
        let is_due = seen.text(&stamp).is_none_or(|tried| !is_early && tried != self.digest());
        let summary = if self.is_first_master() { "take a backup" } else { "try the backups' destination" };
        Ok(Vec::from_iter(is_due.then(|| Change::new(summary))))
    }

    async fn apply(&mut self) -> Result<()> {
        let edit =
            Edit::new("take a backup").run_file(BACKUP_SCRIPT, if self.is_first_master() { "now" } else { "check" });
        let edit = edit.write([(BACKUPS_TRIED, self.digest().as_str(), 0o600)]);
        self.0.client()?.apply(edit).await.context("the scheduled backups cannot be stored")
    }
}
