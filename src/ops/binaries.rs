//! Programs on a host, pushed only when they differ.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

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
        let words = paths.iter().map(quote).collect::<Vec<_>>().join(" ");
        let script = format!(
            r#"digests {words}
for path in {words}; do [[ -x $path ]] || echo "not executable: $path"; done"#
        );
        let found = self.target.read(&script).await?;
        let mut digests = found.lines().map(|line| line.split(' ').next().unwrap_or_default());
        let mut changes = Vec::new();
        self.pending.clear();
        for (name, path) in self.names.iter().zip(paths) {
            let blob = self.target.goal.artifacts.binary(name, self.target.arch()?).await?;
            let digest = digests.next().unwrap_or("absent");
            if digest != blob.sha256 || found.contains(&format!("not executable: {path}\n")) {
                changes.push(Change::to_file(&path, digest != "absent"));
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
