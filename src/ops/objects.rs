//! The Kubernetes objects of a template.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::object_set::ObjectSet;
use super::{Op, Target, dns_port, values};
use crate::artifacts::IMAGES;
use crate::event::Change;
use crate::finding::BadInput;
use crate::kube::manifest;

/// The objects of a template that is given `more` besides the usual values.
pub(super) fn render(target: &Target, template: &str, more: Value) -> Result<Vec<Value>> {
    let mut values = values::for_template(target)?;
    for (key, value) in more.as_object().into_iter().flatten() {
        values[key] = value.clone();
    }
    Ok(manifest::parse(template, &target.ctx.inputs.templates.render(template, &values)?).map_err(BadInput)?)
}

/// The objects of a template that is given the installer's images.
pub(super) async fn with_images(target: &Target, template: &str) -> Result<Vec<Value>> {
    let mut images = json!({});
    for name in IMAGES {
        images[name] = values::image(target, name).await?.into();
    }
    render(target, template, json!({"images": images}))
}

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
        let mut wanted = with_images(&self.set.target, &self.template).await?;
        if dns_port::has_to_move(&self.set.target.ctx.api, &wanted).await? {
            wanted = dns_port::before_the_move(wanted);
        }
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }
}
