//! Runs every probe of preflight, in three rounds of one script a host: listen and look, dial, tidy up.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use tokio::sync::Semaphore;

use super::balancer::Options;
use super::facts::Protocol;
use super::listener::Listener;
use super::names::Lookups;
use super::paths::{Datagram, Path, Planner, Purpose};
use super::tcp::Reach;
use super::workloads::Workloads;
use super::{EVIDENCE_VERSION, Evidence, Facts, Probed, Survey, balancer, etcd, facts, mirror, packages, paths};
use crate::artifacts::{self, Artifacts};
use crate::cluster::paths::ETCD_DATA_DIR;
use crate::cluster::{Cluster, Host};
use crate::finding::Id;
use crate::host::{Call, Fleet, Reply};
use crate::remote::RemoteError;
use crate::secret::nonce;

const LOOK_TIMEOUT: Duration = Duration::from_secs(20);
/// Outlasts the slowest host's first round and the dialling.
const LISTENER_LIFETIME: Duration = Duration::from_secs(30);
/// dnf may have to download its whole index.
const FETCH_TIMEOUT: Duration = Duration::from_secs(300);
/// Hosts share name servers, mirrors and hypervisors, so probing all at once would make healthy ones time out.
const HOSTS_AT_ONCE: usize = 16;
/// In a larger cluster more go at once, so that a round still ends within the listeners' lifetime.
const MOST_TURNS: usize = 16;
const CLOCK: &str = include_str!("clock.sh");

/// Probes the hosts that could be read, and meanwhile brings the artifacts into the cache.
pub async fn collect(
    cluster: &Cluster,
    fleet: &Fleet,
    survey: &Survey,
    artifacts: &Artifacts,
    options: Options,
) -> Evidence {
    let mut evidence = Evidence { workloads: Workloads::read(cluster), ..begun(survey) };
    let wanted = artifacts::wanted(cluster, |host| evidence.facts(&host.name)?.arch);
    let hosts = read(cluster, survey);
    let checker = hosts.iter().find(|(host, _)| host.is_node()).and_then(|(host, _)| fleet.get(&host.name).ok());
    let probes = async {
        let mut round = Round { cluster, fleet, hosts: &hosts, evidence: &mut evidence, listeners: BTreeMap::new() };
        round.look_and_dial(Touch::Listens).await;
        round.tidy_up().await;
        balancer::probe(cluster, fleet, &mut evidence, &options).await;
        evidence.public_name_here = public_name_here(cluster, &evidence).await.into_iter().flatten().collect();
    };
    // A host's download would hold up its probes, where it allows only one session.
    let unavailable = match checker.filter(|_| cluster.artifacts.mirror.is_some()) {
        Some(host) => {
            probes.await;
            mirror::check(cluster, &host, artifacts, &wanted).await;
            artifacts.prefetch(&wanted).await
        }
        None => tokio::join!(artifacts.prefetch(&wanted), probes).0,
    };
    evidence.unavailable = artifacts::add_ons::findings(cluster, &unavailable);
    evidence
}

/// Names, clocks and the paths to what listens already. It starts nothing on a host, and writes nothing.
pub async fn look(cluster: &Cluster, fleet: &Fleet, survey: &Survey) -> Evidence {
    let (mut evidence, hosts) = (begun(survey), read(cluster, survey));
    let mut round = Round { cluster, fleet, hosts: &hosts, evidence: &mut evidence, listeners: BTreeMap::new() };
    round.look_and_dial(Touch::OnlyLooks).await;
    evidence
}

fn begun(survey: &Survey) -> Evidence {
    let unused_label = format!("preflight-{}", &nonce()[..8]);
    Evidence {
        version: EVIDENCE_VERSION,
        now: now() as i64,
        unused_label,
        survey: survey.clone(),
        ..Evidence::default()
    }
}

fn read<'a>(cluster: &'a Cluster, survey: &'a Survey) -> Vec<(&'a Host, &'a Facts)> {
    cluster.hosts.iter().filter_map(|host| Some((host, survey.get(&host.name)?.as_ref().ok()?))).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Touch {
    /// And tests etcd's disk.
    Listens,
    OnlyLooks,
}

struct Round<'a> {
    cluster: &'a Cluster,
    fleet: &'a Fleet,
    hosts: &'a [(&'a Host, &'a Facts)],
    evidence: &'a mut Evidence,
    listeners: BTreeMap<String, Listener>,
}

impl Round<'_> {
    async fn look_and_dial(&mut self, touch: Touch) {
        self.listen_and_look(touch).await;
        self.dial().await;
        self.excuse_our_port_filter();
        self.excuse_services_that_ended().await;
    }

    async fn listen_and_look(&mut self, touch: Touch) {
        let looks = in_turns(self.hosts.iter().map(|(host, facts)| self.look(host, facts, touch))).await;
        for ((host, _), look) in self.hosts.iter().zip(looks) {
            match look {
                Ok((probed, listener)) => {
                    self.evidence.hosts.insert(host.name.clone(), probed);
                    match listener {
                        Ok(listener) => drop(self.listeners.insert(host.name.clone(), listener)),
                        Err(reason) => self.evidence.gap(Id::NetPortBlocked, &host.name, reason),
                    }
                }
                Err(error) => drop(self.evidence.survey.insert(host.name.clone(), Err(error))),
            }
        }
    }

    async fn look(
        &self,
        host: &Host,
        facts: &Facts,
        touch: Touch,
    ) -> Result<(Probed, Result<Listener, String>), RemoteError> {
        let cluster = self.cluster;
        let listens = touch == Touch::Listens;
        let listener =
            if listens { paths::listener(cluster, host, facts) } else { Listener::new(BTreeSet::new(), None) };
        let lookups = Lookups::new(cluster, host, facts, &self.evidence.unused_label);
        let is_member = listens && cluster.is_etcd_member(host);
        let lifetime = LISTENER_LIFETIME + Duration::from_millis(250) * self.hosts.len() as u32;
        let needed = facts.packages(cluster, host);
        let call = Call::new("run the preflight probes")
            .section("began")
            .script(CLOCK)
            .then(lookups.call())
            .then((is_member && !facts.has_own_unit("etcd")).then(|| etcd::disk_test(ETCD_DATA_DIR)))
            .then(packages::list_missing(facts.os_family, &needed).filter(|_| listens))
            .then(listens.then(|| listener.start(&host.name, lifetime)))
            .section("ended")
            .script(CLOCK);
        let (remote, sent) = (self.fleet.get(&host.name)?, now());
        let (reply, received) = (remote.probe(call.timeout(LOOK_TIMEOUT)).await?, now());
        let time = |name| reply.get(name).parse::<f64>().ok();
        let probed = Probed {
            clock_ahead: time("began").zip(time("ended")).map(|(began, ended)| (ended - received, began - sent)),
            names: lookups.read(&reply),
            etcd: if is_member { etcd::status(&remote, facts).await } else { None },
            synced_writes: etcd::synced_writes(&reply),
            missing_packages: packages::missing(&reply),
            package_complaints: None,
            offered_nft: None,
        };
        Ok((probed, listener.started(&reply).map(|()| listener)))
    }

    async fn dial(&mut self) {
        let planner = Planner::new(self.cluster, self.evidence, &self.listeners);
        let (planner, fleet) = (&planner, self.fleet);
        let walks = self.evidence.read(&self.cluster.hosts).into_iter().map(|(host, facts)| async move {
            let (peers, addresses): (Vec<String>, Vec<String>) = planner.udp_peers(host).into_iter().unzip();
            let walked = async { paths::walk(&fleet.get(&host.name)?, planner.paths(host, facts), &addresses).await };
            (host.name.clone(), peers, walked.await)
        });
        for (from, peers, walked) in in_turns(walks).await {
            match walked {
                Ok(paths) => {
                    self.evidence.paths.extend(paths);
                    let datagram = |to| Datagram { from: from.clone(), to, arrived: false };
                    self.evidence.datagrams.extend(peers.into_iter().map(datagram));
                }
                Err(error) => self.evidence.gap(Id::NetPortBlocked, &from, error.message),
            }
        }
    }

    /// A host turns a new master or member, or a new port, away until the install has admitted it. That answer shows an open path.
    fn excuse_our_port_filter(&mut self) {
        let filters =
            |name: &String| self.hosts.iter().any(|(host, it)| host.name == *name && it.has_own_unit("port-filter"));
        let refused = self.evidence.paths.iter_mut().filter(|it| it.reach == Reach::Refused);
        for path in refused.filter(|it| it.purpose == Purpose::Etcd || self.cluster.network.firewall) {
            path.listening &= !path.to.as_ref().is_some_and(filters);
        }
    }

    /// A refusal means a filter only if the process that listened when its host was read still does. An API server
    /// without etcd, for one, exits every few seconds.
    async fn excuse_services_that_ended(&mut self) {
        let holder = |facts: &Facts, path: &Path| {
            paths::holders(facts, Protocol::Tcp, path.target.port).next().map(|socket| socket.process.clone())
        };
        let is_suspect = |path: &Path, host: &Host, then: &Facts| {
            let is_refused = path.listening && path.reach == Reach::Refused;
            is_refused && path.to.as_ref() == Some(&host.name) && holder(then, path).is_some()
        };
        let (cluster, fleet, paths) = (self.cluster, self.fleet, &mut self.evidence.paths);
        let refusing: BTreeSet<&String> =
            paths.iter().filter(|path| path.reach == Reach::Refused).filter_map(|path| path.to.as_ref()).collect();
        let hosts = self.hosts.iter().filter(|(host, then)| {
            refusing.contains(&host.name) && paths.iter().any(|path| is_suspect(path, host, then))
        });
        let reads =
            hosts.map(|(host, then)| async move { Some((host, then, facts(cluster, fleet, host).await.ok()?)) });
        for (host, then, now) in in_turns(reads).await.into_iter().flatten() {
            for path in paths.iter_mut().filter(|path| is_suspect(path, host, then)) {
                path.listening = holder(then, path) == holder(&now, path);
            }
        }
    }

    /// Stops the listeners. Packages are fetched only now, so that the load cannot fail a dial.
    async fn tidy_up(&mut self) {
        let this = &*self;
        let runs = self.hosts.iter().map(|(host, facts)| async move {
            let listener = this.listeners.get(&host.name).filter(|listener| listener.is_needed());
            let missing = &this.evidence.hosts.get(&host.name)?.missing_packages;
            let fetch = (!missing.is_empty()).then(|| packages::fetch(this.cluster, facts.os_family, missing));
            let remote = this.fleet.get(&host.name).ok().filter(|_| listener.is_some() || fetch.is_some())?;
            let call = Call::new("stop listeners and try packages").then(listener.map(Listener::stop)).then(fetch);
            Some((&host.name, listener.is_some(), remote.probe(call.timeout(FETCH_TIMEOUT)).await))
        });
        for (host, listened, output) in in_turns(runs).await.into_iter().flatten() {
            let (reply, error) = output.map_or_else(|error| (Reply::default(), Some(error)), |reply| (reply, None));
            if listened {
                self.settle(host, &reply);
            }
            let Some(probed) = self.evidence.hosts.get_mut(host) else { continue };
            probed.package_complaints = packages::complaints(&reply);
            probed.offered_nft = packages::offered_nft(&reply);
            if let (Some(error), false) = (error, probed.missing_packages.is_empty()) {
                self.evidence.gap(Id::ArtifactUnavailable, host, &error.message);
            }
        }
    }

    /// What was sent to a listener counts only if the listener lasted.
    fn settle(&mut self, host: &String, reply: &Reply) {
        let (senders, evidence) = (Listener::senders(reply), &mut *self.evidence);
        evidence.datagrams.retain_mut(|datagram| {
            if datagram.to != *host {
                return true;
            }
            datagram.arrived = senders.as_ref().is_some_and(|senders| senders.contains(&datagram.from));
            senders.is_some()
        });
        if !Listener::was_alive(reply) {
            evidence.paths.retain(|path| path.to.as_ref() != Some(host) || !matches!(path.reach, Reach::Refused));
            evidence.gap(Id::NetPortBlocked, host, "the temporary listener ended early, as when two runs overlap");
        } else if senders.is_none() && self.listeners[host].udp.is_some() {
            evidence.gap(Id::NetPortBlocked, host, "the temporary UDP listener ended early");
        }
    }
}

/// The outcomes of one probe for each host, in order.
async fn in_turns<T>(probes: impl Iterator<Item = impl Future<Output = T>>) -> Vec<T> {
    let probes: Vec<_> = probes.collect();
    let turns = &Semaphore::new(HOSTS_AT_ONCE.max(probes.len() / MOST_TURNS));
    let probes = probes.into_iter().map(|probe| async move {
        let _turn = turns.acquire().await;
        probe.await
    });
    join_all(probes).await
}

/// A public name may be meant for users alone.
async fn public_name_here(cluster: &Cluster, evidence: &Evidence) -> Option<Vec<std::net::IpAddr>> {
    let name = cluster.api.public_name.as_ref()?;
    if evidence.hosts.is_empty() || evidence.hosts.keys().any(|host| !evidence.resolve(host, name).is_empty()) {
        return None;
    }
    let lookup = tokio::time::timeout(Duration::from_secs(3), tokio::net::lookup_host((name.as_str(), 0)));
    Some(lookup.await.ok()?.ok()?.map(|address| address.ip()).collect())
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
