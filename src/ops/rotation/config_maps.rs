//! The ConfigMaps from which pods and aggregated API servers take the CAs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::{Map, Value, json};

use crate::event::Change;
use crate::kube::text_at;
use crate::ops::{Op, Target};
use crate::pki::certificates;
use crate::text::list;

pub(super) const ROOT_CA: &str = "kube-root-ca.crt";
/// The API servers add their CAs to it, and take none out before it expires.
const FOR_AGGREGATED: &str = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";

pub struct CaConfigMaps {
    target: Arc<Target>,
    without_former: Map<String, Value>,
}

impl CaConfigMaps {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target, without_former: Map::new() }
    }

    async fn are_published(&self) -> Result<()> {
        let ctx = &self.target.ctx;
        let ending = ctx.api.list("/api/v1/namespaces?fieldSelector=status.phase%3DTerminating").await?;
        let all = ctx.api.list(&format!("/api/v1/configmaps?fieldSelector=metadata.name%3D{ROOT_CA}")).await?;
        let old = all.iter().filter(|map| map["data"]["ca.crt"] != ctx.pki.kubernetes.cert);
        let old = old.map(|map| text_at(map, "/metadata/namespace"));
        let old = Vec::from_iter(old.filter(|name| !ending.iter().any(|it| it["metadata"]["name"] == *name)));
        ensure!(old.is_empty(), "{ROOT_CA} is not up to date in {}", list(old, 3));
        Ok(())
    }
}

#[async_trait]
impl Op for CaConfigMaps {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.target.ctx;
        let held = ctx.api.find(FOR_AGGREGATED).await?.unwrap_or_default();
        let is_former = |cert: &String| ctx.pki.keyring.iter().flat_map(|it| &it.former_cas).any(|it| it == cert);
        let cleaned = |key: &str| {
            let (former, kept): (Vec<_>, Vec<_>) =
                certificates(held["data"][key].as_str()?).into_iter().partition(is_former);
            (!former.is_empty()).then(|| (key.to_owned(), kept.concat().into()))
        };
        self.without_former =
            ["client-ca-file", "requestheader-client-ca-file"].into_iter().filter_map(cleaned).collect();
        let summary = "take the old CAs out of kube-system/extension-apiserver-authentication";
        Ok(Vec::from_iter((!self.without_former.is_empty()).then(|| Change::new(summary))))
    }

    async fn apply(&mut self) -> Result<()> {
        self.target.ctx.api.merge(FOR_AGGREGATED, &json!({"data": self.without_former})).await
    }

    async fn settle(&self) -> Result<()> {
        self.target.wait("the CA to reach every namespace", Duration::from_secs(300), |_| self.are_published()).await
    }
}
