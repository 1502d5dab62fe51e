//! The Kubernetes objects of a template.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::object_set::ObjectSet;
use super::{Op, Target, dns_port, manifests};
use crate::event::Change;

/// The objects of a template.
pub struct Objects {
    template: String,
    set: ObjectSet,
}

impl Objects {
    pub fn new(target: Arc<Target>, template: String) -> Self {
        Self { template, set: ObjectSet::new(target, "default", None) }
    }
}

#[async_trait]
impl Op for Objects {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let mut wanted = manifests::with_images(&self.set.target, &self.template).await?;
        if dns_port::has_to_move(&self.set.target.ctx.api, &wanted).await? {
            wanted = dns_port::before_the_move(wanted);
        }
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }
}
