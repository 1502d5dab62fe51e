//! What services of every kind have in common.

use anyhow::Result;
use serde_json::Value;

use crate::cluster::Service;
use crate::ops::RunContext;
use crate::ops::platform::TlsSecret;
use crate::ops::put::shared;
use crate::pki::Leaf;

/// Adds what a service of any kind is given.
pub(super) async fn with_basics(ctx: &RunContext, service: &Service, mut objects: Vec<Value>) -> Result<Vec<Value>> {
    let namespace = service.namespace();
    if !objects.iter().any(|object| object["kind"] == "Namespace" && object["metadata"]["name"] == namespace) {
        objects.push(shared("Namespace", namespace));
    }
    if service.etcd_client {
        let leaf = Leaf::client(format!("service:{}", service.name), None);
        objects.push(TlsSecret::etcd_client(service).issued(ctx, &leaf, &ctx.pki.etcd).await?);
    }
    Ok(objects)
}

pub(super) fn to_be_ready(service: &Service) -> String {
    format!("the service {} to be ready", service.name)
}
