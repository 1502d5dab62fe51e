//! The Kubernetes objects of a template.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::object_set::ObjectSet;
use super::{Op, Target, values};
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
        let mut images = json!({});
        for name in IMAGES {
            images[name] = values::image(&self.set.target, name).await?.into();
        }
        let wanted = render(&self.set.target, &self.template, json!({"images": images}))?;
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }
}
