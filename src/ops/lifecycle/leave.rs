//! Taking a host out of the cluster, whether it is alive or dead.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::Value;

use super::drain::drain;
use super::etcd::{peer_url, roster};
use crate::event::Change;
use crate::host::Edit;
use crate::kube::etcd::{Etcd, Member};
use crate::kube::node_path;
use crate::kube::readiness::holds;
use crate::ops::{Op, RunContext, Target};
use crate::playbook::Departure;

/// The departing host's entry in etcd's member list. One that never started has only its address.
pub fn departing_member<'a>(ctx: &RunContext, members: &'a [Member]) -> Option<&'a Member> {
    let (name, url) =
        (ctx.inputs.operation.departing()?, ctx.layout.departed.as_ref().map(|member| peer_url(member.address)));
    members.iter().find(|member| member.name == name || url.as_ref().is_some_and(|url| member.peer_urls.contains(url)))
}

pub struct Leave {
    target: Arc<Target>,
    part: Departure,
    node: Value,
}

impl Leave {
    pub fn new(target: Arc<Target>, part: Departure) -> Self {
        Self { target, part, node: Value::Null }
    }

    fn name(&self) -> Result<&str> {
        self.target.ctx.inputs.operation.departing().context("no host is being removed")
    }

    /// The departing host, if it answers and belongs to this cluster.
    fn alive(&self) -> Result<Option<Target>> {
        let (ctx, name) = (&self.target.ctx, self.name()?);
        let record = ctx.facts(name).and_then(|facts| facts.record.as_ref());
        let ours = record.is_some_and(|record| record.cluster_id == ctx.pki.cluster_id() && record.host == name);
        Ok(ours.then(|| self.target.on(name)))
    }

    async fn leave_etcd(&self) -> Result<()> {
        let ctx = &self.target.ctx;
        let (host, members) = roster(ctx, "").await?;
        match departing_member(ctx, &members) {
            Some(member) => Etcd { host: &host, tls: &ctx.etcd_tls }.remove(member).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Op for Leave {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (ctx, name) = (self.target.ctx.clone(), self.name()?.to_owned());
        if matches!(self.part, Departure::Drain | Departure::Node) {
            self.node = ctx.api.find(&node_path(&name)).await?.unwrap_or_default();
        }
        let summary = match self.part {
            // A dead node's pods never confirm their end. They go when its Node does.
            Departure::Drain => {
                (self.alive()?.is_some() && holds(&self.node, "Ready")).then(|| format!("drain {name}"))
            }
            Departure::Etcd => {
                departing_member(&ctx, &roster(&ctx, "").await?.1).map(|_| format!("take {name} out of etcd"))
            }
            Departure::Clean => self.alive()?.map(|_| format!("remove everything that was installed on {name}")),
            Departure::Node => (!self.node.is_null()).then(|| format!("delete the Node {name}")),
        };
        Ok(summary.map(Change::new).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (target, alive) = (&*self.target, self.alive()?);
        match self.part {
            Departure::Drain => drain(target, &self.node, target.ctx.inputs.operation.drain_timeout()).await,
            Departure::Etcd => {
                if let Some(host) = alive {
                    // Its API server bows out of the balancer while it still has its member.
                    host.client()?.apply(Edit::new("stop the API server").stop("kube-apiserver")).await?;
                }
                target.wait("etcd to remove the member", Duration::from_secs(60), |_| self.leave_etcd()).await
            }
            Departure::Clean => {
                let mut reset = super::reset::op(Arc::new(alive.context("the host is gone")?))?;
                reset.observe().await?;
                reset.apply().await
            }
            Departure::Node => {
                if alive.is_none() {
                    super::removed::bar(&target.ctx.api, self.name()?).await?;
                }
                target.ctx.api.delete(&node_path(self.name()?)).await
            }
        }
    }
}
