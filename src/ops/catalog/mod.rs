//! The service catalog: OLM, the services, and removing what the inventory no longer names.

mod basics;
mod chart;
mod helm;
mod olm;
mod operator;
mod removal;
mod revision;
mod teardown;

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::Value;

use super::exemptions::for_operator;
use super::object_set::ObjectSet;
use super::{Op, Target};
use crate::cluster::Service;
use crate::event::Change;
use crate::kube::readiness::has_pods;
use crate::kube::receipt::{Receipt, service_part};
use basics::{to_be_ready, with_basics};

pub use olm::{Olm, await_sources};
pub use removal::Removal;

/// The part under which OLM and the catalog sources are recorded.
const OLM: &str = "olm";

pub fn service(target: Arc<Target>, name: &str) -> Result<Box<dyn Op>> {
    let services = &target.ctx.cluster().catalog.services;
    let service = services.iter().find(|service| service.name == name).context("there is no such service")?.clone();
    // Manifests may hold OLM's kinds too, so every service goes before OLM does.
    let needs = service.needs.iter().map(|name| service_part(name)).chain([OLM.to_owned()]);
    let manifests = target.ctx.inputs.manifests.get(name).map_or(&[][..], Vec::as_slice);
    let is_operator = service.operator.is_some() || defines_kinds(manifests) && manifests.iter().any(has_pods);
    let foreseen = for_operator(target.ctx.cluster(), service.namespace()).filter(|_| is_operator);
    let mut set = ObjectSet::new(target, service.namespace(), Some(Receipt::new(&service_part(name), needs)));
    set.foreseen.extend(foreseen);
    Ok(match (service.helm.clone(), service.operator.clone()) {
        (Some(chart), _) => Box::new(helm::Release::new(set, service, chart)),
        (_, Some(operator)) => Box::new(operator::Subscription::new(set, service, operator)),
        _ => Box::new(Manifests { set, service }),
    })
}

fn defines_kinds(objects: &[Value]) -> bool {
    objects.iter().any(|object| object["kind"] == "CustomResourceDefinition")
}

/// Waits for every service that is not the pod network, whatever else differs about it.
pub async fn await_services(target: &Target) -> Result<()> {
    let services = target.ctx.cluster().catalog.services.iter().filter(|service| !service.pod_network);
    let waits = services.map(|it| async {
        let mut op = service(Arc::new(target.clone()), &it.name)?;
        op.observe().await?;
        op.settle().await
    });
    futures::future::try_join_all(waits).await.map(drop)
}

struct Manifests {
    set: ObjectSet,
    service: Service,
}

#[async_trait]
impl Op for Manifests {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let ctx = &self.set.target.ctx;
        let objects = ctx.inputs.manifests.get(&self.service.name).cloned().unwrap_or_default();
        let wanted = with_basics(ctx, &self.service, objects).await?;
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await
    }

    async fn settle(&self) -> Result<()> {
        self.set.wait(&to_be_ready(&self.service), self.service.time_allowed()).await
    }
}
