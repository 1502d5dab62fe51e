//! Whether the cluster can do without a host for a while.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use futures::future::join_all;

use crate::cluster::{AddOn, Host, Role};
use crate::event::{Change, Concern, Failure, Maintenance, Operation, StepId};
use crate::finding::{Finding, Id};
use crate::host::Edit;
use crate::installed::DESTROYS;
use crate::ops::lifecycle::etcd::roster;
use crate::ops::target::NotChecked;
use crate::ops::{Op, RunContext, Target, failure_of, proof};
use crate::playbook::Proof;

const TIMEOUT: Duration = Duration::from_secs(120);
/// Before any change. A run may be resumed just as a host has come back.
const FIRST_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) async fn keepalived_runs(target: &Target) -> Result<bool> {
    Ok(target.client()?.unit_property("keepalived", "ActiveState").await? == "active")
}

/// Fails unless `least` of the others pass, with the first that does not.
async fn enough(target: &Target, others: &[&str], least: usize, proof: Proof, what: &str) -> Result<()> {
    let looks = others.iter().map(|name| async move {
        let peer = target.on(name);
        let look = async {
            if proof == Proof::Balancer && peer.ctx.cluster().api.virtual_address.is_some() {
                ensure!(keepalived_runs(&peer).await?, "keepalived.service does not run");
            }
            proof::look(proof, &peer, Duration::ZERO).await
        };
        look.await.err().filter(|error| !error.is::<NotChecked>()).map(|error| (*name, error))
    });
    let failed: Vec<_> = join_all(looks).await.into_iter().flatten().collect();
    match failed.first() {
        Some((name, error)) if others.len() - failed.len() < least => {
            // As text: another host's lost connection is no reason to retry this one's step.
            let failure = Failure::new(format!("{what}, as {name} is not healthy: {error:#}"));
            bail!(failure.about([Concern::Host((*name).to_owned())]))
        }
        _ => Ok(()),
    }
}

/// Where there are too few hosts for that, all the others must be well.
async fn can_leave(target: &Target) -> Result<()> {
    let (ctx, cluster, host) = (&target.ctx, target.ctx.cluster(), target.host()?);
    if cluster.is_etcd_member(host) {
        // etcd's own list, as a member that the inventory has lost still counts for the quorum.
        let members = roster(ctx, "").await?.1;
        let voters = Vec::from_iter(members.iter().filter(|it| !it.is_learner).map(|it| it.name.as_str()));
        let others = Vec::from_iter(voters.iter().copied().filter(|name| *name != host.name));
        let least = (voters.len() / 2 + 1).min(others.len());
        enough(target, &others, least, Proof::EtcdMember, "etcd would lose its quorum").await?;
    }
    for (role, proof, what) in [
        (Role::Master, Proof::ApiServer, "no API server would be left"),
        (Role::LoadBalancer, Proof::Balancer, "no balancer would be left"),
        (Role::Infra, Proof::Router, "no router would be left"),
    ] {
        if host.has(role) && (role != Role::Infra || cluster.has(AddOn::ROUTER)) {
            let others = cluster.with_role(role).into_iter().filter(|other| other.name != host.name);
            let others = Vec::from_iter(others.map(|other| other.name.as_str()));
            enough(target, &others, others.len().min(1), proof, what).await?;
        }
    }
    Ok(())
}

/// What has no other host to fall back on.
fn outage(ctx: &RunContext, host: &Host) -> Option<&'static str> {
    let cluster = ctx.cluster();
    let is_only = |role| host.has(role) && cluster.with_role(role).len() == 1;
    let outages = [
        (is_only(Role::Master), "the API, as it is the only master"),
        (cluster.is_etcd_member(host) && cluster.etcd().len() < 3, "the API, as etcd has no quorum without it"),
        (is_only(Role::LoadBalancer), "the API's endpoint, as it is the only balancer"),
        (cluster.serves_nfs(host), "the NFS volumes"),
        (is_only(Role::Infra) && cluster.has(AddOn::ROUTER), "the router, as it is the only infra node"),
    ];
    outages.into_iter().find_map(|(holds, what)| holds.then_some(what))
}

pub async fn obstacles(ctx: &Arc<RunContext>) -> Vec<Finding> {
    let Operation::Maintain(task) = &ctx.inputs.operation else { return Vec::new() };
    let hosts = || ctx.options.hosts.iter().filter_map(|name| Some((ctx.host(name)?, ctx.facts(name)?)));
    let strangers = Vec::from_iter(hosts().filter(|(_, facts)| !facts.is_managed()).map(|(host, _)| &host.name));
    if !strangers.is_empty() {
        let finding = Finding::error(Id::UsageHost, "These hosts have not joined the cluster.").on(strangers);
        return vec![finding.fix("Run `installer apply` first, or leave them out with --limit.")];
    }
    let refusals = hosts().map(|(host, _)| async move {
        let (step, name) = (StepId::new("maintain/peers", Some(&host.name), None), Some(host.name.clone()));
        let target = Target { ctx: ctx.clone(), step, host: name, progress: Arc::new(drop) };
        let error = await_peers(&target, task, FIRST_TIMEOUT).await.err()?;
        let finding = Finding::error(Id::MaintainUnsafe, format!("{} cannot be taken out of service.", host.name));
        Some(finding.on([&host.name]).evidence([failure_of(&error).message]))
    });
    let mut findings = Vec::from_iter(join_all(refusals).await.into_iter().flatten());
    let outages = hosts().filter(|_| task.reboot).filter_map(|(host, _)| Some((&host.name, outage(ctx, host)?)));
    findings.extend(outages.map(|(name, what)| {
        Finding::warning(DESTROYS, format!("The reboot of {name} interrupts {what}."))
            .on([name])
            .fix("Choose a quiet time, or leave it out with --limit.")
    }));
    findings
}

async fn await_peers(target: &Target, task: &Maintenance, timeout: Duration) -> Result<()> {
    if !target.client()?.maintenance(&task.id).await?.has_work_left(task) {
        return Ok(());
    }
    target.wait("the other hosts to be healthy", timeout, |_| can_leave(target)).await
}

pub struct Peers {
    pub target: Arc<Target>,
    pub task: Maintenance,
}

#[async_trait]
impl Op for Peers {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    async fn apply(&mut self) -> Result<()> {
        Ok(())
    }

    async fn settle(&self) -> Result<()> {
        await_peers(&self.target, &self.task, TIMEOUT).await
    }
}

/// A keepalived that is stopped tells its peers, and one takes the address at once.
pub struct HandOver {
    pub target: Arc<Target>,
    pub task: Maintenance,
}

impl HandOver {
    async fn is_due(&self) -> Result<bool> {
        let has_peer = self.target.ctx.cluster().balancers().len() > 1;
        Ok(has_peer && self.target.client()?.maintenance(&self.task.id).await?.has_work_left(&self.task))
    }

    async fn a_peer_has_it(&self) -> Result<()> {
        let (ctx, own) = (&self.target.ctx, &self.target.host()?.name);
        let address = ctx.cluster().api.virtual_address.context("there is no `api.virtual_address`")?;
        for peer in ctx.cluster().balancers().into_iter().filter(|peer| peer.name != *own) {
            if ctx.fleet.get(&peer.name)?.has_address(address).await.unwrap_or(false) {
                return Ok(());
            }
        }
        bail!("none has {address}")
    }
}

#[async_trait]
impl Op for HandOver {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let is_due = self.is_due().await? && keepalived_runs(&self.target).await?;
        Ok(Vec::from_iter(is_due.then(|| Change::new("stop keepalived, so that another balancer has the address"))))
    }

    async fn apply(&mut self) -> Result<()> {
        let (host, subject) = (self.target.client()?, "another balancer to take the virtual address");
        host.apply(Edit::new("stop keepalived").systemctl("stop", "keepalived")).await?;
        let taken = self.target.wait(subject, FIRST_TIMEOUT, |_| self.a_peer_has_it()).await;
        if taken.is_err() {
            host.apply(Edit::new("start keepalived").systemctl("start", "keepalived")).await?;
        }
        taken
    }
}
