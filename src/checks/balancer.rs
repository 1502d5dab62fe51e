//! The way from the API's endpoint to the masters.

use super::phrasing::{Seen, listed};
use crate::cluster::Cluster;
use crate::finding::{Finding, Id, Severity};
use crate::probe::balancer::{Backend, Balancer};
use crate::probe::paths::{Path, Purpose};
use crate::probe::tcp::Reach;
use crate::probe::{Evidence, Firewall, Probed, listener_behind};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let Some(seen) = &evidence.balancer else { return own_haproxy(cluster, evidence) };
    let endpoint = format!("{}:{}", cluster.api.name.as_deref().unwrap_or_default(), cluster.api.port);
    let dials: Vec<&Path> = evidence.paths.iter().filter(|path| path.purpose == Purpose::Endpoint).collect();
    if let Some(port) = seen.other_port {
        let message = format!("The balancer forwards to the masters on port {port}, not at {endpoint}");
        let finding = Finding::error(Id::LbEndpoint, message);
        let finding = dials.iter().fold(finding, |finding, path| finding.seen(&path.from, outcome(path)));
        let fix = format!(
            "Make the balancer listen on {}, or set `api.port = {port}` and `api.master_port = {}`.",
            cluster.api.port,
            cluster.master_port()
        );
        return vec![finding.fix(fix).at(cluster.origins.of("api.port"))];
    }
    let mut findings = unreachable(cluster, evidence, seen, &dials, &endpoint);
    if let Some(shown) = &seen.foreign_certificate {
        let message =
            format!("{endpoint} shows a certificate that is not the masters', so client certificates would be lost");
        let finding = Finding::error(Id::LbTlsTerminated, message);
        let line = format!("it is for \"{}\", issued by \"{}\"", shown.subject, shown.issuer);
        findings.push(finding.on(seen.backends.keys()).evidence([line]));
    } else if dials.iter().any(|path| path.reach.connected()) {
        let unreached = seen.backends.iter().filter(|(_, backend)| !backend.reached);
        findings.extend(unreached.map(|(host, backend)| unreached_master(cluster, evidence, seen, host, backend)));
    }
    findings
}

fn outcome(path: &Path) -> String {
    match path.reach {
        Reach::Open(_) => format!("from {}: connected, but no master answered", path.target),
        _ => format!("dialled {}: {}", path.target, path.reach),
    }
}

fn unreachable(
    cluster: &Cluster,
    evidence: &Evidence,
    seen: &Balancer,
    dials: &[&Path],
    endpoint: &str,
) -> Vec<Finding> {
    let gets_through = |path: &Path| listener_behind(&path.reach).is_some();
    // A balancer that routes by TLS name turns the plain greeting away from everyone.
    let greeting_passes = dials.iter().any(|path| gets_through(path));
    let fails = |path: &Path| !path.reach.connected() || (greeting_passes && !gets_through(path));
    // A balancer that only forwards packets takes no connection while no backend is up.
    let has_leader = |probed: &Probed| matches!(&probed.etcd, Some(Ok(etcd)) if etcd.has_leader);
    let is_open = |host: &String| evidence.facts(host).is_some_and(|facts| facts.firewall == Firewall::None);
    let backends_were_up = match seen.rehearsed {
        true => seen.backends.keys().any(is_open),
        false => !seen.backends.is_empty() && evidence.hosts.values().any(has_leader),
    };
    let everywhere = dials.iter().all(|path| fails(path));
    let message = match (everywhere, backends_were_up) {
        (false, _) => {
            format!("The API's endpoint {endpoint} cannot be reached from some hosts, or at one of its addresses")
        }
        (true, true) => format!("Nothing accepts connections at the API's endpoint {endpoint}"),
        (true, false) => format!("Nothing accepts connections at {endpoint}, perhaps because no master can answer yet"),
    };
    let severity = if everywhere && !backends_were_up { Severity::Warning } else { Severity::Error };
    let finding = Finding::new(severity, Id::LbEndpoint, message).at(cluster.origins.of("api.port"));
    dials.iter().filter(|path| fails(path)).map(|path| finding.clone().seen(&path.from, outcome(path))).collect()
}

fn unreached_master(cluster: &Cluster, evidence: &Evidence, seen: &Balancer, host: &str, backend: &Backend) -> Finding {
    let port = cluster.master_port();
    let reached: Vec<&String> = seen.backends.iter().filter(|(_, other)| other.reached).map(|(name, _)| name).collect();
    let others = (!reached.is_empty()).then(|| format!("the endpoint does forward to {}", listed(&reached)));
    let failure = seen.handshake_error.as_ref().filter(|_| reached.is_empty());
    let unknown = |severity, why: &str| {
        let message = format!("Whether the balancer forwards to every master is unknown: {why}");
        Finding::new(severity, Id::LbBackendMissing, message)
    };
    let visits = listed(backend.visits.iter().map(|(kind, count)| format!("{count} {kind}")));
    let counted = if visits.is_empty() { "no" } else { &visits };
    let arrived = format!("in {:.0} s, port {port} got {counted} connections", backend.waited);
    let finding = if !seen.rehearsed {
        // A balancer that is sticky, or counts connections, can pass a healthy master over for as long as it likes.
        let severity = if reached.is_empty() { Severity::Warning } else { Severity::Info };
        unknown(severity, "some never answered through it").seen(host, "its API server is listening")
    } else if evidence.has_firewall(host) && visits.is_empty() {
        unknown(Severity::Info, "the masters' own firewall is closed until the install opens it").on([host])
    } else if backend.waited == 0.0 {
        unknown(Severity::Info, "no other host could connect to it").on([host])
    } else if backend.visits.contains_key("proxy-protocol") {
        let finding =
            Finding::error(Id::LbEndpoint, "The balancer speaks the PROXY protocol, which the API server does not");
        finding.seen(host, arrived).fix("Turn it off for this backend. In HAProxy, remove `send-proxy`.")
    } else if visits.is_empty() {
        let message = "The balancer neither checks nor sends clients to some masters";
        let fix = format!("List every master in the balancer's backend, at its address and port {port}.");
        Finding::error(Id::LbBackendMissing, message).seen(host, arrived).fix(fix)
    } else {
        let fix = "Check /readyz over TLS, without verifying the certificate: the cluster's CA does not exist yet.";
        unknown(Severity::Warning, "its health checks arrive, but no client does").seen(host, arrived).fix(fix)
    };
    finding.evidence(others).evidence(failure.map(|error| format!("TLS through the endpoint failed: {error}")))
}

/// An API server turns the plain greeting away in so many words. HAProxy without a backend just closes.
fn own_haproxy(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    if evidence.serving_masters(cluster).is_empty() {
        return Vec::new();
    }
    let dead_end = |path: &&Path| {
        let unanswered =
            path.largest_packet.is_none() && (path.reach == Reach::Silent || path.reach == Reach::Open(String::new()));
        path.purpose == Purpose::Balancer && path.listening && path.target.bytes > 0 && unanswered
    };
    let balancers = evidence.read(cluster.balancers()).into_iter();
    let stopped = balancers.filter(|(_, facts)| facts.is_managed() && !facts.active_units.contains("haproxy"));
    let message = "API servers are running, but the installer's HAProxy reaches none of them";
    let fix =
        "`installer apply` repairs HAProxy. If this stays, `installer gather` says why the API servers are not ready.";
    let finding = Finding::warning(Id::LbEndpoint, message).fix(fix);
    let closed = evidence.paths.iter().filter(dead_end);
    let closed =
        closed.map(|path| finding.clone().on(&path.to).evidence([format!("{}: {}", path.from, outcome(path))]));
    closed.chain(stopped.map(|(host, _)| finding.clone().seen(&host.name, "haproxy is not running"))).collect()
}
