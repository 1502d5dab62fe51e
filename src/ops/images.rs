//! Images in a node's container runtime, pinned so that the kubelet never collects them.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::platform::presence;
use super::{Op, Target};
use crate::artifacts::NodeImage;
use crate::event::Change;
use crate::host::ImageFilter;

/// Stands for the images that a bundle carries for the catalog's services.
const SERVICES: &str = "services";

pub struct Images {
    target: Arc<Target>,
    names: Vec<String>,
    pending: Vec<NodeImage>,
}

impl Images {
    pub fn new(target: Arc<Target>, names: Vec<String>) -> Self {
        Self { target, names, pending: Vec::new() }
    }
}

fn source(image: &NodeImage) -> &str {
    image.archive.as_ref().map_or("registry", |archive| &archive.sha256)
}

fn filters(images: &[NodeImage], by_source: bool) -> Vec<ImageFilter<'_>> {
    images
        .iter()
        .map(|image| ImageFilter { reference: &image.reference, source: by_source.then(|| source(image)) })
        .collect()
}

#[async_trait]
impl Op for Images {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (artifacts, arch) = (&self.target.ctx.artifacts, self.target.arch()?);
        let mut images = Vec::new();
        for name in &self.names {
            if name == SERVICES {
                for name in artifacts.workload_image_names(arch).await? {
                    images.push(artifacts.node_image(&name, arch).await?);
                }
            } else {
                images.extend(presence::image_to_load(&self.target.ctx, name, arch).await?);
            }
        }
        let complete = self.target.client()?.images(filters(&images, true)).await?;
        images.retain(|image| !complete.contains(&image.reference));
        let present = self.target.client()?.images(filters(&images, false)).await?;
        let change = |image: &NodeImage| Change {
            missing: !present.contains(&image.reference),
            ..Change::new(format!("load the image {}", image.reference))
        };
        let changes = images.iter().map(change).collect();
        self.pending = images;
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        for image in &self.pending {
            let target = &*self.target;
            let archive = match &image.archive {
                Some(archive) => Some(target.ctx.progress.distribution.deliver(target, archive, None).await?),
                None => None,
            };
            target.client()?.load_image(&image.reference, archive.as_deref(), source(image)).await?;
        }
        Ok(())
    }
}
