//! Programs on a host, transferred only when they differ.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::{Op, Target};
use crate::artifacts::Artifact;
use crate::cluster::{Host, Role};
use crate::event::Change;
use crate::host::Query;

pub struct Binaries {
    target: Arc<Target>,
    names: Vec<String>,
    dir: String,
    pending: Vec<(String, Artifact)>,
}

impl Binaries {
    pub fn new(target: Arc<Target>, mut names: Vec<String>, dir: String) -> Self {
        names.retain(|name| crate::artifacts::is_needed(target.ctx.cluster(), name));
        Self { target, names, dir, pending: Vec::new() }
    }

    /// A new host may get here before any other has been observed, and would then be sent what they all have.
    async fn look_on_an_installed_host(&self) -> Result<()> {
        let (ctx, own) = (&self.target.ctx, self.target.host()?);
        let is_installed = |host: &Host| ctx.facts(&host.name).is_some_and(|facts| !facts.state.started.is_empty());
        let alike = ctx.cluster().hosts.iter().filter(|host| !is_installed(own) && is_installed(host));
        let alike = alike.filter(|host| ctx.cluster().shares_artifacts(host) && ctx.options.hosts.contains(&host.name));
        let Some(other) = alike.max_by_key(|host| (host.roles == own.roles, host.has(Role::Master))) else {
            return Ok(());
        };
        let mut theirs = Self::new(Arc::new(self.target.on(&other.name)), self.names.clone(), self.dir.clone());
        theirs.observe().await.map(drop)
    }
}

#[async_trait]
impl Op for Binaries {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let paths: Vec<String> = self.names.iter().map(|name| format!("{}/{name}", self.dir)).collect();
        let seen = self.target.client()?.state(Query { digested: &paths, ..Query::default() }).await?;
        let mut changes = Vec::new();
        self.pending.clear();
        for (name, path) in self.names.iter().zip(paths) {
            let program = self.target.ctx.artifacts.program(name, self.target.arch()?).await?;
            let held = seen.file(&path);
            if held.is_some_and(|held| held.sha256 == program.sha256 && held.mode & 0o100 != 0) {
                self.target.ctx.progress.distribution.note_held(&self.target, program.delivery(Some(&path)))?;
            } else {
                changes.push(Change::to_file(&path, held.is_some()));
                self.pending.push((path, program));
            }
        }
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        // That host's own step reports what is wrong with it.
        let _ = self.look_on_an_installed_host().await;
        for (path, program) in &self.pending {
            self.target.ctx.progress.distribution.deliver(&self.target, program, Some(path)).await?;
        }
        Ok(())
    }
}
