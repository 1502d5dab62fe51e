//! Images in a node's container runtime, pinned so that the kubelet never collects them.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::platform::hosted;
use super::{Op, Target};
use crate::artifacts::Image;
use crate::event::Change;
use crate::remote::Input;
use crate::text::quote;

const CTR: &str = "ctr --connect-timeout 3s -n k8s.io images";
/// Stands for the images that a bundle carries for the catalog's services.
const SERVICES: &str = "services";

pub struct Images {
    target: Arc<Target>,
    names: Vec<String>,
    pending: Vec<Image>,
}

impl Images {
    pub fn new(target: Arc<Target>, names: Vec<String>) -> Self {
        Self { target, names, pending: Vec::new() }
    }
}

/// Set last, so it also says that the image is complete.
fn source_label(image: &Image) -> String {
    format!("installer.source={}", image.archive.as_ref().map_or("registry", |blob| &blob.sha256))
}

#[async_trait]
impl Op for Images {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let listed = self.target.read(&format!("if [[ -e /usr/local/bin/ctr ]]; then exec {CTR} list; fi")).await?;
        let mut changes = Vec::new();
        self.pending.clear();
        let (artifacts, arch) = (&self.target.goal.artifacts, self.target.arch()?);
        let mut images = Vec::new();
        for name in &self.names {
            if name == SERVICES {
                images.extend(artifacts.workload_images(arch).await?);
            } else {
                images.extend(hosted::image_to_load(&self.target.goal, name, arch).await?);
            }
        }
        for image in images {
            let held = listed.lines().find(|line| line.split_whitespace().next() == Some(&image.reference));
            if !held.is_some_and(|line| line.contains(&source_label(&image))) {
                let summary = format!("load the image {}", image.reference);
                changes.push(Change { missing: held.is_none(), ..Change::new(summary) });
                self.pending.push(image);
            }
        }
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        for image in &self.pending {
            let reference = quote(&image.reference);
            let (load, input) = match &image.archive {
                Some(blob) => (format!("{CTR} import -"), Input::File(blob.path.clone())),
                None => (format!("{CTR} pull --hosts-dir /etc/containerd/certs.d {reference}"), Input::None),
            };
            let label = format!("{CTR} label {reference} io.cri-containerd.pinned=pinned {}", source_label(image));
            self.target.receive(&format!("{load} >/dev/null\nguard\n{label}"), input).await?;
        }
        Ok(())
    }
}
