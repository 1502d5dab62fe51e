//! The port behind the Service `default/kubernetes`. The API servers set it once, and keep it when their own changes.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Op, Target};
use crate::event::Change;

/// Each object, and where it has the port.
const PLACES: [(&str, &str); 3] = [
    ("/api/v1/namespaces/default/services/kubernetes", "/spec/ports/0/targetPort"),
    ("/api/v1/namespaces/default/endpoints/kubernetes", "/subsets/0/ports/0/port"),
    ("/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes", "/ports/0/port"),
];

pub struct ApiService(pub Arc<Target>);

impl ApiService {
    async fn outdated(&self) -> Result<Vec<(&'static str, &'static str)>> {
        let (ctx, mut outdated) = (&self.0.ctx, Vec::new());
        for (path, pointer) in PLACES {
            let port = ctx.api.find(path).await?.and_then(|object| object.pointer(pointer).and_then(Value::as_u64));
            outdated
                .extend(port.filter(|port| *port != u64::from(ctx.cluster().master_port())).map(|_| (path, pointer)));
        }
        Ok(outdated)
    }
}

#[async_trait]
impl Op for ApiService {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let summary = format!("point the Service default/kubernetes at port {}", self.0.ctx.cluster().master_port());
        Ok(Vec::from_iter((!self.outdated().await?.is_empty()).then(|| Change::new(summary))))
    }

    async fn apply(&mut self) -> Result<()> {
        let ctx = &self.0.ctx;
        for (path, pointer) in self.outdated().await? {
            let patch = json!([{"op": "replace", "path": pointer, "value": ctx.cluster().master_port()}]);
            ctx.api.call("PATCH", path, Some(("application/json-patch+json", &patch))).await?;
        }
        Ok(())
    }
}
