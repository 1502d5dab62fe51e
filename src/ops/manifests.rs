//! A template, rendered as Kubernetes objects.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Target, values};
use crate::artifacts::IMAGES;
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
