//! A PersistentVolume for each of the inventory's NFS volumes.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::VOLUMES;
use crate::cluster::{AddOn, Role, Volume};
use crate::event::Change;
use crate::kube::receipt::Receipt;
use crate::ops::object_set::ObjectSet;
use crate::ops::{Op, RunContext, Target};

pub struct Volumes(ObjectSet);

impl Volumes {
    pub fn new(target: Arc<Target>) -> Self {
        Self(ObjectSet::new(target, "default", Some(Receipt::new(VOLUMES, []))))
    }
}

/// The name or address of the NFS server that has the volume.
pub fn server_of(ctx: &RunContext, volume: &Volume) -> Result<String> {
    if let Some(server) = &volume.server {
        return Ok(server.clone());
    }
    let host = *ctx.cluster().with_role(Role::Nfs).first().context("no host has the role nfs")?;
    Ok(ctx.layout.member(&host.name)?.address.to_string())
}

fn object(ctx: &RunContext, volume: &Volume) -> Result<Value> {
    let (cluster, server) = (ctx.cluster(), server_of(ctx, volume)?);
    let mut spec = json!({
        "capacity": {"storage": volume.size},
        "accessModes": volume.modes(),
        "persistentVolumeReclaimPolicy": "Retain",
        "nfs": {"server": server, "path": volume.path()},
    });
    if cluster.hosted.registry.volume.as_ref() == Some(&volume.name) {
        // So that no other claim gets it first.
        spec["claimRef"] = json!({"namespace": AddOn::REGISTRY.namespace(), "name": "registry"});
    }
    let metadata = json!({"name": volume.name, "labels": volume.labels});
    Ok(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}))
}

#[async_trait]
impl Op for Volumes {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = self.0.target.ctx.clone();
        let mut wanted = Vec::new();
        for volume in &ctx.cluster().nfs.volumes {
            let mut object = object(&ctx, volume)?;
            // The reference is one value to the API, and binding adds the claim's id to it.
            let held = ctx.api.find(&format!("/api/v1/persistentvolumes/{}", volume.name)).await?;
            if let Some(held) = held.filter(|held| held["status"]["phase"] == "Bound")
                && object["spec"]["claimRef"].is_object()
            {
                object["spec"]["claimRef"] = held["spec"]["claimRef"].clone();
            }
            wanted.push(object);
        }
        self.0.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.0.apply().await
    }
}
