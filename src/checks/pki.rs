//! The certificates that the hosts already hold.

use super::foreign;
use super::phrasing::Seen;
use crate::cluster::{Cluster, Host, paths};
use crate::finding::{Finding, Id};
use crate::installed::commonest;
use crate::probe::facts::Certificate;
use crate::probe::{Evidence, Facts};

const AUTHORITIES: [&str; 3] = ["ca.crt", "etcd/ca.crt", "front-proxy-ca.crt"];
const DAY: i64 = 24 * 3600;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let ours = foreign::cluster_id(cluster, evidence);
    let mut hosts = evidence.read(&cluster.hosts);
    hosts.retain(|(host, facts)| !foreign::is_foreign(host, facts, ours.as_deref()));
    let mut findings: Vec<Finding> =
        AUTHORITIES.iter().flat_map(|path| mismatch(cluster, evidence, &hosts, path, ours.as_deref())).collect();
    for (host, facts) in hosts {
        let readable = facts.certificates.iter().filter(|(_, certificate)| certificate.is_readable());
        findings.extend(readable.filter_map(|(path, certificate)| expiry(evidence, host, path, certificate)));
    }
    findings
}

fn mismatch(
    cluster: &Cluster,
    evidence: &Evidence,
    hosts: &[(&Host, &Facts)],
    path: &str,
    id: Option<&str>,
) -> Vec<Finding> {
    let held: Vec<(&Host, &Certificate)> =
        hosts.iter().filter_map(|(host, facts)| Some((*host, facts.certificates.get(path)?))).collect();
    let masters = evidence.read(cluster.masters());
    let key = format!("{}/{}", paths::PKI_DIR, path.replace(".crt", ".key"));
    let error = |message: String| Finding::error(Id::PkiMismatch, message);
    // A restore brings the keys with it.
    let has_key = evidence.meant_cluster.is_some() || masters.iter().any(|(_, facts)| facts.traces.contains(&key));
    if masters.len() == cluster.masters().len() && !has_key {
        let finding = error(format!("Hosts hold {path}, but no master has its key, so no certificate can be issued"));
        return held.iter().map(|(host, _)| finding.clone().on([&host.name])).collect();
    }
    // A keyring or a backup says which CA is right, and any other on a host of this cluster is drift.
    if evidence.backup.is_some() || masters.iter().any(|(_, facts)| facts.traces.contains(paths::KEYRING_FILE)) {
        return Vec::new();
    }
    let of_masters: Vec<&Certificate> =
        masters.iter().filter_map(|(_, facts)| facts.certificates.get(path)).filter(|ca| ca.is_readable()).collect();
    let recorded = held.iter().map(|(_, ca)| *ca).find(|ca| Some(ca.file_sha256.as_str()) == id);
    let Some(right) = recorded.or_else(|| commonest(&of_masters)) else { return Vec::new() };
    let describe = |ca: &Certificate| match ca.fingerprint.get(..12) {
        Some(fingerprint) => format!("\"{}\", SHA-256 {fingerprint}", ca.subject),
        None => "no certificate".to_owned(),
    };
    let finding = error(format!("Some hosts' {path} is not the cluster's ({})", describe(right)));
    let others = held.iter().filter(|(_, ca)| ca.fingerprint != right.fingerprint);
    others.map(|(host, ca)| finding.clone().seen(&host.name, format!("holds {}", describe(ca)))).collect()
}

fn expiry(evidence: &Evidence, host: &Host, path: &str, certificate: &Certificate) -> Option<Finding> {
    let left = certificate.not_after - evidence.now;
    let finding = match AUTHORITIES.contains(&path) {
        _ if left > 90 * DAY => return None,
        true if left <= 0 => Finding::error(Id::PkiExpiry, "A CA has expired, and with it everything that it signed")
            .fix("Install a new cluster with `installer apply`, on other hosts or after `installer reset`."),
        true => Finding::warning(Id::PkiExpiry, "A CA expires soon").fix("Run `installer rotate ca` before the date."),
        false => Finding::warning(Id::PkiExpiry, "Certificates have expired or soon will")
            .fix("`installer apply` renews them."),
    };
    let when =
        if left > 0 { format!("expires in {} days", left / DAY) } else { format!("expired {} days ago", -left / DAY) };
    Some(finding.seen(&host.name, format!("{path} {when}")))
}
