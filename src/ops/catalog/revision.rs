//! One revision of a Helm release, as Helm keeps it in a Secret.

use std::io::Read;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::defines_kinds;
use crate::cluster::Cluster;
use crate::finding::BadInput;
use crate::kube::readiness::has_pods;
use crate::kube::{Api, items, manifest, text_at};
use crate::ops::exemptions::{self, Exemption};

pub(super) struct Revision(Value);

impl Revision {
    pub async fn newest(api: &Api, namespace: &str, name: &str) -> Result<Option<Self>> {
        let selector = format!("owner%3Dhelm,name%3D{name},status!%3Dsuperseded");
        let secrets = api.get(&format!("/api/v1/namespaces/{namespace}/secrets?labelSelector={selector}")).await?;
        let number = |secret: &&Value| text_at(secret, "/metadata/labels/version").parse::<u64>().ok();
        Ok(items(&secrets, "/items").iter().max_by_key(number).cloned().map(Self))
    }

    pub fn secret_name(&self) -> &str {
        text_at(&self.0, "/metadata/name")
    }

    pub fn label(&self, key: &str) -> &str {
        self.0["metadata"]["labels"][key].as_str().unwrap_or_default()
    }

    /// What it rendered, without its hooks.
    pub fn objects(&self) -> Result<Vec<Value>> {
        self.rendered(&self.release()?)
    }

    /// What its pods and its hooks' need.
    pub fn exemptions(&self, cluster: &Cluster) -> Result<Vec<Exemption>> {
        let (release, namespace) = (self.release()?, text_at(&self.0, "/metadata/namespace"));
        let mut objects = self.rendered(&release)?;
        let has_crds = items(&release, "/chart/files").iter().any(|file| text_at(file, "/name").starts_with("crds/"));
        let is_operator = (has_crds || defines_kinds(&objects)) && objects.iter().any(has_pods);
        for hook in items(&release, "/hooks").iter().filter(|hook| items(hook, "/events") != ["test"]) {
            objects.extend(self.rendered(hook)?);
        }
        let mut needed = exemptions::needed(cluster, &objects, namespace);
        needed.extend(exemptions::for_operator(cluster, namespace).filter(|_| is_operator));
        Ok(needed)
    }

    fn release(&self) -> Result<Value> {
        let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(text_at(&self.0, "/data/release"))?)?;
        let mut json = Vec::new();
        flate2::read::GzDecoder::new(packed.as_slice()).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }

    fn rendered(&self, part: &Value) -> Result<Vec<Value>> {
        Ok(manifest::parse(self.secret_name(), text_at(part, "/manifest")).map_err(BadInput)?)
    }
}
