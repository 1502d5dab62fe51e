//! Taking from a host what the inventory no longer gives it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::future::try_join_all;

use super::drain::drain;
use super::etcd::{peer_url, roster};
use super::removals;
use crate::cluster::{Host, Role};
use crate::event::Change;
use crate::host::{Edit, Ledger, Query, Removal};
use crate::installed::Retirement;
use crate::kube::etcd::Etcd;
use crate::kube::readiness::holds;
use crate::kube::{health, node_path};
use crate::ops::{Op, Target};
use crate::playbook::Retiring;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(300);
const ETCD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Retire(pub Arc<Target>, pub Retiring);

impl Retire {
    fn owed(&self) -> Result<Vec<Retirement>> {
        let ctx = &self.0.ctx;
        Ok(ctx.installed.retirements(ctx.cluster(), self.0.host()?, &ctx.inputs.operation, self.1))
    }

    async fn remove(&self, removals: impl FnOnce(&Ledger) -> Vec<Removal>) -> Result<()> {
        let host = self.0.client()?;
        let removals = [removals(&host.ledger().await?), vec![Removal::Reload(Vec::new())]].concat();
        host.apply(Edit::new("remove a former role").remove(&removals)).await
    }

    async fn set_stale_data_aside(&self) -> Result<()> {
        let (data, restored) = (self.0.ctx.cluster().etcd_data_dir(), self.0.ctx.restored());
        let edit = Edit::new("set stale etcd data aside").disable(["kube-apiserver", "etcd"]);
        let edit = edit.kill(["kube-controller-manager", "kube-scheduler", "kube-apiserver", "etcd"]);
        self.0
            .client()?
            .apply(edit.set_aside(&format!("{data}/member"), &format!("{data}/before-restore-{restored}")))
            .await
    }

    async fn end_node(&self, name: &str) -> Result<()> {
        let (target, api) = (&*self.0, &self.0.ctx.api);
        if !target.facts()?.state.started.contains("kubelet") {
            return Ok(());
        }
        if let Some(node) = api.find(&node_path(name)).await?.filter(|node| holds(node, "Ready")) {
            drain(target, &node, DRAIN_TIMEOUT).await?;
        }
        // First, or it would register the Node again.
        let stop = ["kubelet", "kube-proxy"].map(|unit| Removal::Unit(unit.to_owned()));
        target.client()?.apply(Edit::new("stop the kubelet").remove(&stop)).await?;
        api.delete(&node_path(name)).await
    }

    /// Only while all of the inventory's members vote and are healthy, so that they have the data and a quorum.
    async fn leave_etcd(&self) -> Result<()> {
        let (ctx, url) = (&self.0.ctx, peer_url(self.0.address()?));
        let (host, members) = roster(ctx, &self.0.host()?.name).await?;
        for (name, _) in &ctx.topology.etcd {
            ensure!(
                members.iter().any(|member| member.name == *name && !member.is_learner),
                "{name} does not vote yet"
            );
            health::etcd_member_reads(&ctx.fleet.get(name)?, &ctx.etcd_tls).await?;
        }
        match members.iter().find(|member| member.peer_urls.contains(&url)) {
            Some(member) => Etcd { host: &host, tls: &ctx.etcd_tls }.remove(member).await,
            None => Ok(()),
        }
    }
}

/// Whether the host has a port filter only for an etcd member that the inventory has taken from it.
pub fn filters_until_it_leaves(target: &Target) -> Result<bool> {
    let host = target.host()?;
    let has = |unit| target.ctx.facts(&host.name).is_some_and(|facts| facts.has_own_unit(unit));
    Ok(!target.ctx.cluster().filters_ports(host) && has("etcd") && has("port-filter"))
}

/// Fails while a node's services connect to the API somewhere else.
pub async fn nodes_use_the_endpoint(target: &Target) -> Result<()> {
    let ctx = &target.ctx;
    let nodes = ctx.cluster().nodes().into_iter().filter(|node| !ctx.topology.left_out.contains(&node.name));
    try_join_all(nodes.map(|node| uses_the_endpoint(target, node))).await.map(drop)
}

async fn uses_the_endpoint(target: &Target, node: &Host) -> Result<()> {
    let paths = &["kubelet", "kube-proxy"].map(|name| format!("/etc/kubernetes/{name}.conf"));
    let url = &format!("\"{}\"", target.ctx.node_endpoint_url());
    let seen = target.on(&node.name).client()?.state(Query { texts: paths, ..Query::default() }).await?;
    let has_moved = paths.iter().all(|path| seen.text(path).is_none_or(|text| text.contains(url)));
    ensure!(has_moved, "{} still connects to the API's former endpoint", node.name);
    Ok(())
}

#[async_trait]
impl Op for Retire {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let summary = |retirement| match retirement {
            Retirement::StaleData => "stop the control plane, and set etcd's data from before the restore aside".into(),
            Retirement::NodeName(name) => format!("drain and delete the Node {name}"),
            Retirement::Node(name) => {
                format!("drain and delete the Node {name}, and remove its containers and services")
            }
            Retirement::Master => "remove the control plane and its keys".into(),
            Retirement::Etcd => "leave etcd, and delete the member's data and keys".into(),
            Retirement::Balancer => "remove the balancer".into(),
            Retirement::Nfs => "end the NFS exports".into(),
            Retirement::LocalBalancer => "remove the node's own balancer".into(),
            Retirement::Backups => "end the scheduled backups, and keep those that are stored".into(),
            Retirement::PortFilter => "remove the port filter".into(),
        };
        Ok(self.owed()?.into_iter().map(summary).map(Change::new).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (cluster, host) = (self.0.ctx.cluster(), self.0.host()?);
        for retirement in self.owed()? {
            match retirement {
                Retirement::StaleData => self.set_stale_data_aside().await?,
                Retirement::NodeName(name) => self.end_node(&name).await?,
                Retirement::Node(name) => {
                    self.end_node(&name).await?;
                    self.remove(removals::node).await?;
                }
                Retirement::Master => {
                    nodes_use_the_endpoint(&self.0).await?;
                    self.remove(|ledger| removals::master(ledger, cluster.is_etcd_member(host))).await?;
                }
                Retirement::Balancer => {
                    nodes_use_the_endpoint(&self.0).await?;
                    self.remove(removals::balancer).await?;
                }
                Retirement::Etcd => {
                    self.0.wait("etcd to remove the member", ETCD_TIMEOUT, |_| self.leave_etcd()).await?;
                    self.remove(|ledger| {
                        removals::etcd_member(ledger, cluster.etcd_data_dir(), host.has(Role::Master))
                    })
                    .await?;
                }
                Retirement::Nfs => self.remove(removals::nfs).await?,
                Retirement::LocalBalancer => {
                    uses_the_endpoint(&self.0, host).await?;
                    self.remove(removals::local_balancer).await?;
                }
                Retirement::Backups => self.remove(removals::backups).await?,
                Retirement::PortFilter => self.remove(removals::port_filter).await?,
            }
        }
        Ok(())
    }
}
