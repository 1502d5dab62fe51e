//! Images in a node's container runtime, pinned so that the kubelet never collects them.

use std::collections::HashSet;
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
/// Set last, so it also says that the image is complete.
const SOURCE_LABEL: &str = "installer.source";

pub struct Images {
    target: Arc<Target>,
    names: Vec<String>,
    pending: Vec<Image>,
}

impl Images {
    pub fn new(target: Arc<Target>, names: Vec<String>) -> Self {
        Self { target, names, pending: Vec::new() }
    }

    /// The names of the images that match any filter. A full listing would measure every image, and costs twice as much.
    async fn held(&self, images: &[Image], filter: fn(&Image) -> String) -> Result<HashSet<String>> {
        if images.is_empty() {
            return Ok(HashSet::new());
        }
        let filters: Vec<String> = images.iter().map(|image| quote(filter(image))).collect();
        let script = format!("if [[ -e /usr/local/bin/ctr ]]; then exec {CTR} list -q {}; fi", filters.join(" "));
        Ok(self.target.read(&script).await?.lines().map(str::to_owned).collect())
    }
}

fn source(image: &Image) -> &str {
    image.archive.as_ref().map_or("registry", |blob| &blob.sha256)
}

fn by_name(image: &Image) -> String {
    format!("name=={:?}", image.reference)
}

fn by_name_and_source(image: &Image) -> String {
    format!("{},labels.{SOURCE_LABEL:?}=={:?}", by_name(image), source(image))
}

#[async_trait]
impl Op for Images {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (artifacts, arch) = (&self.target.goal.artifacts, self.target.arch()?);
        let mut images = Vec::new();
        for name in &self.names {
            if name == SERVICES {
                images.extend(artifacts.workload_images(arch).await?);
            } else {
                images.extend(hosted::image_to_load(&self.target.goal, name, arch).await?);
            }
        }
        let complete = self.held(&images, by_name_and_source).await?;
        images.retain(|image| !complete.contains(&image.reference));
        let present = self.held(&images, by_name).await?;
        let change = |image: &Image| Change {
            missing: !present.contains(&image.reference),
            ..Change::new(format!("load the image {}", image.reference))
        };
        let changes = images.iter().map(change).collect();
        self.pending = images;
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        for image in &self.pending {
            let reference = quote(&image.reference);
            let (load, input) = match &image.archive {
                Some(blob) => (format!("{CTR} import -"), Input::File(blob.path.clone())),
                None => (format!("{CTR} pull --hosts-dir /etc/containerd/certs.d {reference}"), Input::None),
            };
            let label =
                format!("{CTR} label {reference} io.cri-containerd.pinned=pinned {SOURCE_LABEL}={}", source(image));
            self.target.receive(&format!("{load} >/dev/null\nguard\n{label}"), input).await?;
        }
        Ok(())
    }
}
