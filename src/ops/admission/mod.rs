//! What keeps the users of one namespace from the nodes, and from other namespaces' host names.

mod existing;
mod host_names;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::json;

use super::exemptions::reserved_masters;
use super::object_set::ObjectSet;
use super::{Op, Target, manifests};
use crate::event::Change;
use existing::is_enforced;
use host_names::Claims;

pub use existing::ExistingWorkloads;

pub struct Policies {
    set: ObjectSet,
    existing: ExistingWorkloads,
    claims: Claims,
}

impl Policies {
    pub fn new(target: Arc<Target>) -> Self {
        let existing = ExistingWorkloads::new(target.clone());
        Self { set: ObjectSet::new(target, "default", None), existing, claims: Claims::default() }
    }
}

#[async_trait]
impl Op for Policies {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let target = self.set.target.clone();
        let (ctx, cluster) = (&target.ctx, target.ctx.cluster());
        let (is_enforced, namespaces) = tokio::try_join!(is_enforced(ctx), ctx.api.list("/api/v1/namespaces"))?;
        let mut changes = if is_enforced { Vec::new() } else { self.existing.look().await? };
        self.existing.report(&namespaces);
        self.claims = Claims::find(ctx, &namespaces, is_enforced).await?;
        changes.extend(self.claims.changes());
        let values = json!({"admission": {
            "masters": reserved_masters(cluster),
            "domain": cluster.apps.domain.as_deref().unwrap_or_default(),
            "reserved_names": host_names::reserved(cluster),
            "host_names": cluster.access.host_names,
        }});
        changes.extend(self.set.observe(manifests::render(&target, "manifests/admission.yaml", values)?).await?);
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        self.existing.apply().await?;
        self.claims.record(&self.set.target.ctx).await?;
        self.set.apply().await
    }
}
