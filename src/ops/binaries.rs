//! Programs on a host, pushed only when they differ.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::glance::Question;
use super::{Op, Target};
use crate::artifacts::Blob;
use crate::event::Change;
use crate::remote::Input;
use crate::text::quote;

pub struct Binaries {
    target: Arc<Target>,
    names: Vec<String>,
    dir: String,
    pending: Vec<(String, Blob)>,
}

impl Binaries {
    pub fn new(target: Arc<Target>, names: Vec<String>, dir: String) -> Self {
        Self { target, names, dir, pending: Vec::new() }
    }
}

#[async_trait]
impl Op for Binaries {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let paths: Vec<String> = self.names.iter().map(|name| format!("{}/{name}", self.dir)).collect();
        let seen = self.target.glance(Question { digested: &paths, ..Question::default() }).await?;
        let mut changes = Vec::new();
        self.pending.clear();
        for (name, path) in self.names.iter().zip(paths) {
            let blob = self.target.goal.artifacts.binary(name, self.target.arch()?).await?;
            let held = seen.file(&path);
            if !held.is_some_and(|held| held.sha256 == blob.sha256 && held.mode & 0o100 != 0) {
                changes.push(Change::to_file(&path, held.is_some()));
                self.pending.push((path, blob));
            }
        }
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        for (path, blob) in &self.pending {
            // Not synced: hundreds of megabytes would stall etcd's writes, and digests are forgotten at a reboot.
            let script = format!(
                r#"path={} wanted={}
stage "$path"
cat >"$staged"
arrived=$(sha256sum <"$staged")
[[ ${{arrived%% *}} == "$wanted" ]] || {{ echo "$path was damaged on its way" >&2; exit 1; }}
guard
chmod 755 -- "$staged"
mv -fT -- "$staged" "$path"
remember_digest "$path" "$wanted""#,
                quote(path),
                quote(&blob.sha256)
            );
            self.target.receive(&script, Input::File(blob.path.clone())).await?;
        }
        Ok(())
    }
}
