//! An etcd member: its service, and its place in the cluster. A blank host creates the cluster with the
//! others if there has never been one. Otherwise it joins as a learner that votes only once it has caught up.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{join_all, select_ok, try_join_all};

use super::etcd_membership::{
    Disk, FIRST_START, Membership, SERVED, disk, membership_among, membership_with_data, seal,
};
use crate::cluster::paths::STATE_DIR;
use crate::cluster::{ETCD_CLIENT_PORT, ETCD_PEER_PORT, Role};
use crate::event::{Change, Concern, Failure, Key, Operation};
use crate::host::{Edit, HostClient};
use crate::kube::etcd::{Etcd, Member};
use crate::ops::service::Service;
use crate::ops::{Op, RunContext, Target, proof};
use crate::playbook::{Proof, ServiceSpec};
use crate::probe::facts::Protocol;

const API_TIMEOUT: Duration = Duration::from_secs(60);
const JOIN_TIMEOUT: Duration = Duration::from_secs(120);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(600);

pub fn peer_url(address: Ipv4Addr) -> String {
    format!("https://{address}:{ETCD_PEER_PORT}")
}

/// The member list, from the first host other than `except` that is or will be a member, and has a quorum.
pub async fn roster(ctx: &RunContext, except: &str) -> Result<(HostClient, Vec<Member>)> {
    let hosts: BTreeSet<&String> =
        ctx.topology.etcd.iter().map(|(name, _)| name).chain(&ctx.installed.etcd.holders).collect();
    let asked = hosts.into_iter().filter(|name| *name != except && !ctx.is_stale(name)).map(|name| {
        async move {
            let host = ctx.fleet.get(name)?;
            let members = Etcd { host: &host, tls: &ctx.etcd_tls }.members().await?;
            anyhow::Ok((host, members))
        }
        .boxed()
    });
    let asked: Vec<_> = asked.collect();
    anyhow::ensure!(!asked.is_empty(), "etcd has no other member");
    // As text: another host's lost connection is no reason to retry this one's step.
    let no_quorum =
        |error| Failure::new(format!("no etcd member has a quorum: {error:#}")).about([Concern::ControlPlane]);
    Ok(select_ok(asked).await.map_err(no_quorum)?.0)
}

pub struct EtcdMember {
    target: Arc<Target>,
    service: Service,
    membership: Membership,
    /// It has data, has served, and cannot start empty.
    is_sealed: bool,
}

impl EtcdMember {
    pub fn new(target: Arc<Target>, spec: ServiceSpec) -> Self {
        Self { service: Service::new(target.clone(), spec), target, membership: Membership::Voter, is_sealed: false }
    }

    fn own(&self, members: &[Member]) -> Result<Option<Member>> {
        let url = peer_url(self.target.address()?);
        Ok(members.iter().find(|member| member.peer_urls.contains(&url)).cloned())
    }

    async fn membership(&self, own: &Disk) -> Result<Membership> {
        let (ctx, name) = (&self.target.ctx, &self.target.host()?.name);
        if own.has_data {
            // A member that serves is not asked about, which keeps a run without changes short.
            let serves = self.target.facts()?.network.listening(Protocol::Tcp, ETCD_CLIENT_PORT).next().is_some();
            let is_restored = matches!(ctx.inputs.operation, Operation::Restore { .. });
            if is_restored || if own.has_served { serves } else { !own.joined_later } {
                return Ok(Membership::Voter);
            }
            let listed = roster(ctx, name).await.ok().map(|(_, members)| self.own(&members)).transpose()?;
            return Ok(membership_with_data(own, listed.as_ref().map(Option::as_ref)));
        }
        if ctx.installed.etcd.created {
            return Ok(Membership::Newcomer);
        }
        let others = ctx.topology.etcd.iter().filter(|(other, _)| other != name).map(|(other, _)| async move {
            // A host that cannot be read may hold the cluster.
            let unread = Disk { has_data: true, has_served: true, ..Disk::default() };
            async { disk(ctx.cluster(), &ctx.fleet.get(other)?).await }.await.unwrap_or(unread)
        });
        let entry = |(name, address): &(String, Ipv4Addr)| format!("{name}={}", peer_url(*address));
        let all = ctx.topology.etcd.iter().map(entry).collect::<Vec<_>>().join(",");
        Ok(membership_among(&join_all(others).await, &entry(&(name.clone(), self.target.address()?)), all))
    }

    /// Gets the host listed as a member that has yet to start, and returns the list as etcd's flag wants it.
    async fn enrol(&self) -> Result<String> {
        let (ctx, name, url) = (&self.target.ctx, &self.target.host()?.name, peer_url(self.target.address()?));
        let (host, mut members) = roster(ctx, name).await?;
        let etcd = Etcd { host: &host, tls: &ctx.etcd_tls };
        let listed = self.own(&members)?;
        // A member that has lost its data has also forgotten its votes, so it cannot keep its identity.
        let forgetful = listed.as_ref().filter(|member| !member.client_urls.is_empty());
        if let Some(member) = forgetful {
            etcd.remove(member).await?;
        }
        if listed.is_none() || forgetful.is_some() {
            // etcd admits one learner at a time, which makes newcomers take turns.
            etcd.add_learner(&url).await?;
            members = etcd.members().await?;
        }
        let entry = |member: &Member| {
            let known = if member.name.is_empty() { &member.id } else { &member.name };
            format!("{}={}", if member.peer_urls.contains(&url) { name } else { known }, member.peer_urls.concat())
        };
        Ok(members.iter().map(entry).collect::<Vec<_>>().join(","))
    }

    async fn prepare_first_start(&self, members: &str, state: &str) -> Result<()> {
        let token = self.target.ctx.pki.cluster_id();
        let settings = format!(
            "ETCD_INITIAL_CLUSTER={members}\nETCD_INITIAL_CLUSTER_STATE={state}\nETCD_INITIAL_CLUSTER_TOKEN={token}\n"
        );
        // A database that has lost its log, or its place in the cluster, must not be mixed with a new member's.
        let (data, restored) = (self.target.ctx.cluster().etcd_data_dir(), self.target.ctx.restored());
        let edit = Edit::new("prepare etcd's first start").stop("etcd").delete([SERVED]).private_directory(data);
        let edit = edit.set_aside(&format!("{data}/member"), &format!("{data}/former-member"));
        let edit = if restored > 0 { edit.touch(&format!("{STATE_DIR}/restored-{restored}")) } else { edit };
        self.target.client()?.apply(edit.write([(FIRST_START, settings.as_str(), 0o644)])).await
    }

    /// A master's API server hangs while its member restarts, and a balancer takes seconds to notice. Stopped first, it
    /// is taken out in time. Other operations may have given it a new binary, which must wait for its own turn.
    async fn can_pause_api_server(&self) -> Result<bool> {
        let (target, masters) = (&*self.target, &self.target.ctx.topology.masters);
        let is_rotating = matches!(target.ctx.inputs.operation, Operation::Rotate { key: Key::Ca, .. });
        if !is_rotating || masters.len() < 2 || !target.host()?.has(Role::Master) || self.healthy().await.is_err() {
            return Ok(false);
        }
        let masters = &Vec::from_iter(masters.iter().map(|(name, _)| target.on(name)));
        let all_are_ready =
            |waited| try_join_all(masters.iter().map(move |it| proof::look(Proof::ApiServer, it, waited)));
        Ok(target.wait("every API server to be ready", API_TIMEOUT, all_are_ready).await.is_ok())
    }

    async fn promote(&self) -> Result<()> {
        let ctx = &self.target.ctx;
        let (host, members) = roster(ctx, &self.target.host()?.name).await?;
        let member = self.own(&members)?.context("etcd no longer lists it")?;
        if member.is_learner {
            Etcd { host: &host, tls: &ctx.etcd_tls }.promote(&member).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Op for EtcdMember {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let own = disk(self.target.ctx.cluster(), &self.target.client()?).await?;
        self.membership = self.membership(&own).await?;
        self.is_sealed = own.has_data && own.has_served && own.is_sealed;
        let joining = match self.membership {
            Membership::Voter if own.has_served => None,
            Membership::Voter => Some("wait for etcd's first quorum"),
            Membership::Founder(_) => Some("create a new etcd cluster"),
            Membership::Newcomer => Some("join etcd as a learner, and vote once caught up"),
            Membership::Learner => Some("promote the etcd learner"),
        };
        let mut changes: Vec<Change> = joining.map(Change::missing).into_iter().collect();
        if joining.is_none() && !self.is_sealed {
            changes.push(Change::new("keep etcd from starting without its data"));
        }
        changes.extend(self.service.observe().await?);
        // A member that does not vote yet needs no turn.
        changes.iter_mut().for_each(|change| change.disruptive &= self.membership == Membership::Voter);
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        let target = self.target.clone();
        match &self.membership {
            Membership::Founder(members) => self.prepare_first_start(members, "new").await?,
            Membership::Newcomer => {
                let members = target.wait("etcd to admit a member", JOIN_TIMEOUT, |_| self.enrol()).await?;
                self.prepare_first_start(&members, "existing").await?;
            }
            Membership::Voter => self.service.pauses = self.can_pause_api_server().await?.then_some("kube-apiserver"),
            Membership::Learner => {}
        }
        if matches!(self.membership, Membership::Founder(_) | Membership::Newcomer) {
            self.service.observe().await?;
        }
        self.service.apply().await?;
        if matches!(self.membership, Membership::Newcomer | Membership::Learner) {
            target.wait("the learner to catch up", CATCH_UP_TIMEOUT, |_| self.promote()).await?;
        }
        Ok(())
    }

    async fn settle(&self) -> Result<()> {
        self.service.settle().await?;
        if !self.is_sealed {
            self.target.client()?.apply(seal(Edit::new("mark the member as having served"))).await?;
        }
        Ok(())
    }

    async fn healthy(&self) -> Result<()> {
        self.service.healthy().await
    }
}
