//! Taking from a host what the inventory no longer gives it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures::future::try_join_all;

use super::drain::drain;
use super::etcd::{peer_url, roster};
use crate::cluster::Role;
use crate::event::Change;
use crate::installed::Retirement;
use crate::kube::etcd::Etcd;
use crate::kube::readiness::holds;
use crate::kube::{health, node_path};
use crate::ops::glance::Question;
use crate::ops::{Op, Target};
use crate::playbook::Retiring;
use crate::text::quote;

/// The built-in one, whose functions are known.
const RESET: &str = include_str!("../../../templates/scripts/reset.sh");
const DRAIN_TIMEOUT: Duration = Duration::from_secs(300);
const ETCD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Retire(pub Arc<Target>, pub Retiring);

impl Retire {
    fn owed(&self) -> Result<Vec<Retirement>> {
        let goal = &self.0.goal;
        Ok(goal.installed.retirements(goal.cluster(), self.0.host()?, &goal.inputs.operation, self.1))
    }

    /// Calls a function of `retire.sh`.
    async fn call(&self, function: &str) -> Result<()> {
        let (goal, host) = (&self.0.goal, self.0.host()?);
        let given = format!(
            "data={} restored={} is_master={} is_member={}",
            quote(goal.cluster().etcd_data_dir()),
            goal.restored(),
            host.has(Role::Master),
            goal.cluster().is_etcd_member(host)
        );
        self.0.change(&format!("{given}\n{RESET}{}{function}", include_str!("retire.sh"))).await.map(drop)
    }

    async fn end_node(&self, name: &str) -> Result<()> {
        let (target, api) = (&*self.0, &self.0.goal.api);
        if !target.facts()?.state.started.contains("kubelet") {
            return Ok(());
        }
        if let Some(node) = api.find(&node_path(name)).await?.filter(|node| holds(node, "Ready")) {
            drain(target, &node, DRAIN_TIMEOUT).await?;
        }
        // First, or it would register the Node again.
        self.call("halt kubelet kube-proxy").await?;
        api.delete(&node_path(name)).await
    }

    /// Only while all of the inventory's members vote and are healthy, so that they have the data and a quorum.
    async fn leave_etcd(&self) -> Result<()> {
        let (goal, url) = (&self.0.goal, peer_url(self.0.address()?));
        let (host, members) = roster(goal, &self.0.host()?.name).await?;
        for (name, _) in &goal.etcd {
            ensure!(
                members.iter().any(|member| member.name == *name && !member.is_learner),
                "{name} does not vote yet"
            );
            health::etcd_member_reads(&*goal.fleet.get(name)?, &goal.etcd_tls).await?;
        }
        match members.iter().find(|member| member.peer_urls.contains(&url)) {
            Some(member) => Etcd { host: &*host, tls: &goal.etcd_tls }.remove(member).await,
            None => Ok(()),
        }
    }
}

/// Fails while a node's services connect to the API somewhere else.
pub async fn nodes_use_the_endpoint(target: &Target) -> Result<()> {
    let (goal, paths) = (&target.goal, &["kubelet", "kube-proxy"].map(|name| format!("/etc/kubernetes/{name}.conf")));
    let url = &format!("\"{}\"", goal.endpoint_url());
    let nodes = goal.cluster().nodes().into_iter().filter(|node| !goal.left_out.contains(&node.name));
    let looks = nodes.map(|node| async move {
        let seen = target.on(&node.name).glance(Question { texts: paths, ..Question::default() }).await?;
        let has_moved = paths.iter().all(|path| seen.text(path).is_none_or(|text| text.contains(url)));
        ensure!(has_moved, "{} still connects to the API's former endpoint", node.name);
        Ok(())
    });
    try_join_all(looks).await.map(drop)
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
        };
        Ok(self.owed()?.into_iter().map(summary).map(Change::new).collect())
    }

    async fn apply(&mut self) -> Result<()> {
        for retirement in self.owed()? {
            match retirement {
                Retirement::StaleData => self.call("set_stale_data_aside").await?,
                Retirement::NodeName(name) => self.end_node(&name).await?,
                Retirement::Node(name) => {
                    self.end_node(&name).await?;
                    self.call("retire_node").await?;
                }
                Retirement::Master | Retirement::Balancer => {
                    nodes_use_the_endpoint(&self.0).await?;
                    self.call(if retirement == Retirement::Master { "retire_master" } else { "retire_balancer" })
                        .await?;
                }
                Retirement::Etcd => {
                    self.0.wait("etcd to let the member go", ETCD_TIMEOUT, |_| self.leave_etcd()).await?;
                    self.call("retire_member").await?;
                }
                Retirement::Nfs => self.call("retire_nfs").await?,
            }
            if !self.0.goal.cluster().filters_ports(self.0.host()?) {
                self.call("retire_port_filter").await?;
            }
        }
        Ok(())
    }
}
