//! The API's endpoint, as hosts reach it.

use std::net::IpAddr;

use futures::future::join_all;

use super::seen::{Backend, Balancer};
use super::tls::{self, Handshake};
use crate::cluster::{Cluster, Host, Role};
use crate::finding::Id;
use crate::host::Fleet;
use crate::probe::facts::Protocol;
use crate::probe::paths::{self, Path, Purpose};
use crate::probe::tcp::Target;
use crate::probe::{Evidence, Facts};

/// How often to shake hands, per master, with a cluster that is running.
const SAMPLES: usize = 6;

pub(super) struct Endpoint<'a> {
    pub cluster: &'a Cluster,
    pub fleet: &'a Fleet,
    pub name: &'a str,
}

impl<'a> Endpoint<'a> {
    /// The hosts to which the name means a balancer, those that are not masters first.
    pub(super) fn vantages(&self, evidence: &Evidence) -> Vec<&'a Host> {
        let mut hosts: Vec<&Host> =
            self.cluster.hosts.iter().filter(|host| !self.addresses(evidence, host).is_empty()).collect();
        hosts.sort_by_key(|host| (host.has(Role::Master), !host.is_node()));
        hosts
    }

    fn addresses(&self, evidence: &Evidence, from: &Host) -> Vec<IpAddr> {
        let answers =
            evidence.resolve(&from.name, self.name).into_iter().filter(|_| evidence.facts(&from.name).is_some());
        answers.filter(|address| wrong_host(self.cluster, evidence, *address).is_none()).collect()
    }

    pub(super) async fn dial_from(&self, nodes: &[&Host], evidence: &mut Evidence) {
        // The public name was dialled while nothing stood behind the balancer.
        let again = |path: &mut Path| {
            path.purpose == Purpose::PublicEndpoint && nodes.iter().any(|node| node.name == path.from)
        };
        let public: Vec<Path> = evidence.paths.extract_if(.., again).collect();
        let walks = nodes.iter().map(|node| {
            let path = |address| {
                Path::new(Purpose::Endpoint, node, Target::new(address, self.cluster.api.port).sending(paths::SMALL))
            };
            let own = self.addresses(evidence, node).into_iter().map(path);
            let wanted = own.chain(public.iter().filter(|path| path.from == node.name).cloned()).collect();
            async move { paths::walk(&self.fleet.get(&node.name)?, wanted, &[]).await }
        });
        for walked in join_all(walks).await {
            match walked {
                Ok(paths) => evidence.paths.extend(paths),
                Err(error) => evidence.gap(Id::LbEndpoint, &error.host, &error.message),
            }
        }
    }

    /// Tells running API servers apart by their certificates.
    pub(super) async fn sample(&self, evidence: &Evidence) -> Balancer {
        let serving = evidence.serving_masters(self.cluster);
        let backends = serving.iter().map(|(host, _)| (host.name.clone(), Backend::default())).collect();
        let mut seen = Balancer { backends, ..Balancer::default() };
        let connected =
            || evidence.paths.iter().filter(|path| path.purpose == Purpose::Endpoint && path.reach.connected());
        let vantage = self.vantages(evidence).into_iter().find(|host| connected().any(|path| path.from == host.name));
        let Some(vantage) = vantage.and_then(|host| self.fleet.get(&host.name).ok()) else { return seen };
        for _ in 0..SAMPLES * serving.len() {
            let shown = match tls::handshake(&vantage, self.name, self.cluster.api.port).await {
                Handshake::Shown(certificate) => certificate,
                Handshake::Failed(error) => return Balancer { handshake_error: Some(error), ..seen },
                Handshake::NotConnected => break,
            };
            let certificates = |path: &'static str| {
                serving.iter().filter_map(move |(host, facts)| Some((host, facts.certificates.get(path)?)))
            };
            // During a rotation it may be from the second CA in `ca.crt`.
            let issuers = certificates("apiserver.crt").map(|(_, own)| &own.issuer);
            if !certificates("ca.crt").map(|(_, ca)| &ca.subject).chain(issuers).any(|name| *name == shown.issuer) {
                return Balancer { foreign_certificate: Some(shown), ..seen };
            }
            for (host, _) in certificates("apiserver.crt").filter(|(_, own)| own.fingerprint == shown.fingerprint) {
                seen.backends.entry(host.name.clone()).or_default().reached = true;
            }
            if seen.backends.values().all(|backend| backend.reached) {
                break;
            }
        }
        seen
    }
}

/// The host that an answer for the API's name wrongly points at: one that is neither a balancer nor the only master.
pub fn wrong_host<'a>(cluster: &'a Cluster, evidence: &Evidence, address: IpAddr) -> Option<&'a Host> {
    let host = cluster.hosts.iter().find(|host| evidence.address(host).map(IpAddr::V4) == Some(address))?;
    let listens = |facts: &Facts| facts.network.listening(Protocol::Tcp, cluster.api.port).next().is_some();
    let is_api_servers_port = host.has(Role::Master) && cluster.master_port() == cluster.api.port;
    let users_balancer_runs_there = !is_api_servers_port && evidence.facts(&host.name).is_some_and(listens);
    let right = match cluster.balancers().is_empty() {
        true => (host.has(Role::Master) && cluster.masters().len() == 1) || users_balancer_runs_there,
        false => host.has(Role::LoadBalancer),
    };
    (!right).then_some(host)
}
