//! Whether a host does all that its roles ask of it again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::peers::keepalived_runs;
use crate::cluster::{AddOn, Role};
use crate::event::{Change, Maintenance};
use crate::host::Edit;
use crate::kube::{node_path, text_at};
use crate::ops::target::NotChecked;
use crate::ops::{Op, Target, failure_of, proof};
use crate::playbook::{OpSpec, Proof};

pub struct Healthy {
    pub target: Arc<Target>,
    pub task: Maintenance,
}

impl Healthy {
    fn proofs(&self) -> Result<Vec<Proof>> {
        use Proof::*;
        let (cluster, host) = (self.target.ctx.cluster(), self.target.host()?);
        let all: [(bool, &[Proof]); 6] = [
            (cluster.is_etcd_member(host), &[EtcdMember]),
            (host.has(Role::Master), &[ApiServer, ControllerManager, Scheduler]),
            (host.has(Role::LoadBalancer), &[Balancer, Endpoint]),
            (cluster.serves_nfs(host), &[Nfs]),
            (host.is_node(), &[Kubelet, KubeProxy, NodeReady, ProbePod, ServiceAddress, PodDns]),
            (host.has(Role::Infra) && cluster.has(AddOn::ROUTER), &[Router]),
        ];
        Ok(all.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, proofs)| proofs.iter().copied()).collect())
    }

    /// The command may have rebooted the host, or be about to. And a Node is Ready for a while after it has gone.
    async fn stays_up(&self) -> Result<()> {
        let (ctx, host) = (&self.target.ctx, self.target.host()?);
        let state = self.target.client()?.maintenance(&self.task.id).await?;
        ensure!(!state.is_stopping, "it is shutting down");
        if host.is_node() {
            let node = ctx.api.find(&node_path(&host.name)).await?.context("it has no Node")?;
            ensure!(text_at(&node, "/status/nodeInfo/bootID") == state.boot_id, "its kubelet has not reported yet");
        }
        Ok(())
    }
}

#[async_trait]
impl Op for Healthy {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let has_address = self.target.ctx.cluster().api.virtual_address.is_some();
        let is_stopped =
            has_address && self.target.host()?.has(Role::LoadBalancer) && !keepalived_runs(&self.target).await?;
        Ok(Vec::from_iter(is_stopped.then(|| Change::new("start keepalived"))))
    }

    async fn apply(&mut self) -> Result<()> {
        self.target.client()?.apply(Edit::new("start keepalived").systemctl("start", "keepalived")).await
    }

    async fn settle(&self) -> Result<()> {
        let (target, patience) = (&*self.target, Duration::from_secs(self.task.reboot_seconds));
        for proof in self.proofs()? {
            match target.wait(proof.subject(), patience, |waited| proof::look(proof, target, waited)).await {
                Err(error) if !error.is::<NotChecked>() => {
                    let concerns = crate::ops::concerns_of(&OpSpec::Prove(proof), None, target.ctx.cluster());
                    return Err(failure_of(&error).about(concerns).into());
                }
                _ => {}
            }
        }
        target.wait("the host to be up", patience, |_| self.stays_up()).await
    }
}
