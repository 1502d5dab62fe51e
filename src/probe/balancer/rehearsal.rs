//! Stands in for the API servers before they exist, and sees which of them the balancer leads to.
//!
//! All masters answer at first. Those that were reached then close their ports, so that a balancer which
//! keeps a client on one backend has to turn to the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use futures::future::join_all;

use super::endpoint::Endpoint;
use super::relay::Visits;
use super::tls::{Handshake, StandIn};
use super::{Backend, Balancer, relay, tls};
use crate::artifacts::Progress;
use crate::cluster::Host;
use crate::finding::Id;
use crate::host::HostClient;
use crate::probe::facts::Protocol;
use crate::probe::listener::Listener;
use crate::probe::{Evidence, is_listener};
use crate::sync::lock;

/// The longest wait for health checks to pass.
const PATIENCE: Duration = Duration::from_secs(30);
/// HAProxy's defaults mark a server down in six seconds.
const SHORT_PATIENCE: Duration = Duration::from_secs(8);
/// How long after one master the others may take to come up.
const STRAGGLING: Duration = Duration::from_secs(3);
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(15);
const USUAL_PORTS: [u16; 3] = [443, 6443, 8443];

#[derive(Clone, Default)]
pub struct Options {
    /// Told when a probe has to wait, as for an outside balancer's health checks.
    pub progress: Option<Progress>,
}

struct Master {
    remote: HostClient,
    listener: Listener,
    stand_in: StandIn,
    visits: Visits,
    /// Why it could not be stood in for.
    failure: OnceLock<String>,
}

struct Rehearsal<'a> {
    endpoint: &'a Endpoint<'a>,
    /// Those whose listeners are up.
    masters: BTreeMap<String, Master>,
    seen: Balancer,
    /// How long the balancer took to find the first master.
    first_reached_after: Option<Duration>,
}

pub(super) async fn rehearse(endpoint: &Endpoint<'_>, evidence: &mut Evidence, options: &Options) {
    if let Some(progress) = &options.progress {
        progress(format!("waiting for the health checks of the balancer at {}", endpoint.name));
    }
    let seen = Balancer { rehearsed: true, ..Balancer::default() };
    let mut rehearsal = Rehearsal { endpoint, masters: BTreeMap::new(), seen, first_reached_after: None };
    rehearsal.start(evidence).await;
    let mut vantages = endpoint.vantages(evidence);
    let tried = rehearsal.watch(&vantages).await;
    rehearsal.dial_from_every_node(evidence).await;

    // The fault may have been the vantage's own.
    let gets_through = |host: &Host| {
        let mut paths = evidence.paths.iter().filter(|path| path.to.is_none() && path.from == host.name);
        paths.any(|path| path.target.port == endpoint.cluster.api.port && path.reach.connected())
    };
    let through: Vec<&Host> = vantages.iter().copied().filter(|host| gets_through(host)).collect();
    let mut go_on = rehearsal.reached() > 0
        || (!through.is_empty() && !through.iter().any(|host| Some(&host.name) == tried.as_ref()));
    if !through.is_empty() {
        vantages = through;
    }
    while go_on && rehearsal.seen.foreign_certificate.is_none() {
        let before = rehearsal.reached();
        rehearsal.stop(|backend| backend.reached).await;
        rehearsal.watch(&vantages).await;
        go_on = rehearsal.reached() > before;
    }
    for (host, master) in &rehearsal.masters {
        if let Some(failure) = master.failure.get().filter(|_| !rehearsal.seen.backends[host].reached) {
            evidence.gap(Id::LbBackendMissing, host, failure);
            rehearsal.seen.backends.remove(host);
        }
    }
    rehearsal.stop(|_| true).await;
    evidence.balancer = Some(rehearsal.seen);
}

impl Rehearsal<'_> {
    async fn start(&mut self, evidence: &mut Evidence) {
        let Endpoint { cluster, fleet, name } = *self.endpoint;
        let mut masters = evidence.read(cluster.masters());
        masters.retain(|(_, facts)| facts.network.listening(Protocol::Tcp, cluster.master_port()).all(is_listener));
        let lifetime = PATIENCE * (masters.len() as u32 + 1);
        let starts = masters.iter().map(|(host, _)| async move {
            let master = async {
                let (remote, listener) =
                    (fleet.get(&host.name)?, Listener::new(BTreeSet::from([cluster.master_port()]), None));
                let output = remote.probe(listener.start(&host.name, lifetime).timeout(SCRIPT_TIMEOUT)).await?;
                listener.started(&output).map_err(anyhow::Error::msg)?;
                let stand_in = StandIn::new(vec![name.to_owned(), host.name.clone()])?;
                anyhow::Ok(Master { remote, listener, stand_in, visits: Visits::default(), failure: OnceLock::new() })
            };
            (host.name.clone(), master.await)
        });
        for (host, master) in join_all(starts).await {
            match master {
                Ok(master) => {
                    self.seen.backends.insert(host.clone(), Backend::default());
                    self.masters.insert(host, master);
                }
                Err(error) => evidence.gap(Id::LbBackendMissing, &host, error.to_string()),
            }
        }
    }

    async fn stop(&mut self, done: impl Fn(&Backend) -> bool) {
        let finished = self.masters.extract_if(.., |host, _| self.seen.backends.get(host).is_none_or(&done));
        let stops = finished.map(|(_, master)| async move {
            master.remote.probe(master.listener.stop().timeout(SCRIPT_TIMEOUT)).await
        });
        // One that cannot be stopped expires.
        join_all(stops).await;
    }

    fn reached(&self) -> usize {
        self.seen.backends.values().filter(|backend| backend.reached).count()
    }

    /// Answers on the masters while another host dials the endpoint, and returns that host. A master may
    /// have one session only, so one that has to do the dialling sits this turn out.
    async fn watch(&mut self, vantages: &[&Host]) -> Option<String> {
        let vantage = vantages.iter().min_by_key(|host| self.masters.contains_key(&host.name))?;
        let from = self.endpoint.fleet.get(&vantage.name).ok()?;
        let Self { endpoint, masters, seen, first_reached_after } = self;
        let answering: Vec<(&String, &Master)> = masters.iter().filter(|(host, _)| **host != vantage.name).collect();
        if answering.is_empty() {
            return None;
        }
        let began = Instant::now();
        answer_during(&answering, dial_until_known(endpoint, &from, &answering, seen, first_reached_after)).await;
        for (host, master) in answering {
            let backend = seen.backends.entry(host.clone()).or_default();
            backend.waited += began.elapsed().as_secs_f32();
            backend.visits = lock(&master.visits).clone();
        }
        Some(vantage.name.clone())
    }

    /// The masters take turns, so that the balancer always has a healthy backend.
    async fn dial_from_every_node(&self, evidence: &mut Evidence) {
        let is_reached = |host: &String| self.seen.backends.get(host).is_some_and(|backend| backend.reached);
        let (reached, others): (Vec<&Host>, Vec<&Host>) =
            self.endpoint.cluster.nodes().into_iter().partition(|node| is_reached(&node.name));
        for turn in [&others[..]].into_iter().chain(reached.chunks(1)) {
            let answers = |host: &String| is_reached(host) && turn.iter().all(|node| node.name != *host);
            let answering: Vec<(&String, &Master)> = self.masters.iter().filter(|(host, _)| answers(host)).collect();
            answer_during(&answering, self.endpoint.dial_from(turn, evidence)).await;
        }
    }
}

async fn answer_during(masters: &[(&String, &Master)], work: impl Future<Output = ()>) {
    let relays = masters.iter().map(|(_, master)| async move {
        if let Err(error) = relay::serve(&master.remote, &master.listener, &master.stand_in, &master.visits).await {
            master.failure.get_or_init(|| error.to_string());
        }
    });
    let relays = async {
        join_all(relays).await;
        std::future::pending().await
    };
    tokio::select! {
        () = work => {}
        () = relays => {}
    }
}

async fn dial_until_known(
    endpoint: &Endpoint<'_>,
    from: &HostClient,
    answering: &[(&String, &Master)],
    seen: &mut Balancer,
    first_reached_after: &mut Option<Duration>,
) {
    let (began, api_port) = (Instant::now(), endpoint.cluster.api.port);
    let (mut news, mut connected) = (None, false);
    let behind = |fingerprint: &str| answering.iter().find(|(_, master)| master.stand_in.fingerprint == fingerprint);
    loop {
        match tls::handshake(from, endpoint.name, api_port).await {
            Handshake::Shown(certificate) => {
                let Some((host, _)) = behind(&certificate.fingerprint) else {
                    return seen.foreign_certificate = Some(certificate);
                };
                connected = true;
                first_reached_after.get_or_insert(began.elapsed());
                if !std::mem::replace(&mut seen.backends.entry((*host).clone()).or_default().reached, true) {
                    news = Some(Instant::now());
                }
            }
            Handshake::Failed(error) => (connected, seen.handshake_error) = (true, Some(error)),
            Handshake::NotConnected if connected || first_reached_after.is_some() => {}
            Handshake::NotConnected => {
                let others =
                    USUAL_PORTS.into_iter().chain([endpoint.cluster.master_port()]).filter(|port| *port != api_port);
                for port in others.collect::<BTreeSet<_>>() {
                    if let Handshake::Shown(certificate) = tls::handshake(from, endpoint.name, port).await
                        && behind(&certificate.fingerprint).is_some()
                    {
                        return seen.other_port = Some(port);
                    }
                }
            }
        }
        let mut unreached = answering.iter().filter(|(host, _)| !seen.backends[*host].reached).peekable();
        if unreached.peek().is_none() || news.is_some_and(|news: Instant| news.elapsed() > STRAGGLING) {
            return;
        }
        let visits = |master: &Master| lock(&master.visits).values().sum::<u32>();
        let most_visits = unreached.map(|(_, master)| visits(master)).max().unwrap_or(0);
        let patience = match (most_visits, *first_reached_after) {
            (0, Some(first)) => SHORT_PATIENCE.max(first * 2),
            // Either nothing is there, or it has had checks enough and still takes no connection.
            (0 | 6.., None) if !connected => SHORT_PATIENCE,
            _ => PATIENCE,
        };
        if began.elapsed() > patience {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
