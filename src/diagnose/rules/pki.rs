//! Why a certificate is refused, from the hosts' certificates and clocks.

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::diagnose::Evidence;
use crate::diagnose::lead::{Depth, Lead, Subject, from_hit, merge_alike};
use crate::diagnose::log::{Hit, Log, Source};
use crate::diagnose::observations::{Certificate, Host, Observations};
use crate::finding::{Finding, Id};
use crate::text::list;

const ID: Id = Id::PkiBadCertificate;
/// Clocks this many seconds apart are as good as equal for certificates.
const CLOSE_ENOUGH: i64 = 120;

/// A finding, with the path of the certificate or with the name that it lacks.
type Fault<'a> = (Finding, &'a str);

/// A certificate that the program refused as its log ended.
pub(super) fn refusal_in(log: &Log) -> Option<&Hit> {
    let is_refusal = |hit: &&Hit| hit.pattern.id == ID && hit.pattern.is_built_in && log.is_near_the_end(hit);
    let ended_otherwise = |hit: &&Hit| hit.count < 3 && log.why().is_some_and(|why| why != hit.line);
    log.standing_hits().filter(is_refusal).filter(|hit| !ended_otherwise(hit)).min_by_key(|hit| hit.pattern.severity)
}

pub(super) fn leads(evidence: &Evidence) -> Vec<Lead> {
    let Some(seen) = &evidence.observations else { return Vec::new() };
    let mut leads = Vec::new();
    for (name, host) in &seen.hosts {
        let journals =
            evidence.logs.iter().filter(|log| matches!(&log.source, Source::Unit { host, .. } if host == name));
        let refusal = journals.filter_map(refusal_in).min_by_key(|hit| hit.pattern.severity);
        let found = dates(seen, host).or_else(|| foreign(seen, host)).or_else(|| lacks_name(seen, host, refusal?));
        let Some((finding, certificate)) = found else { continue };
        let finding = finding.on([name]).evidence(refusal.map(Hit::quote));
        let etcd = (host.is_etcd && certificate.contains("etcd")).then_some(Subject::Etcd);
        leads.push(Lead::new(Depth::Site, finding).about(etcd).about([Subject::Host(name.clone())]));
    }
    merge_alike(leads, |lead| lead.finding.message.clone())
}

fn shown(time: i64) -> String {
    OffsetDateTime::from_unix_timestamp(time).ok().and_then(|time| time.format(&Rfc3339).ok()).unwrap_or_default()
}

fn dates<'a>(seen: &Observations, host: &'a Host) -> Option<Fault<'a>> {
    let now = host.time?;
    let is_valid =
        |certificate: &Certificate, time: i64| (certificate.not_before..=certificate.not_after).contains(&time);
    let invalid = host.certificates.iter().find(|certificate| !is_valid(certificate, now))?;
    let Certificate { path, not_before, not_after, .. } = invalid;
    let (message, fix) = if (now - seen.time).abs() > CLOSE_ENOUGH && is_valid(invalid, seen.time) {
        (
            format!("the host's clock is wrong, so it refuses valid certificates such as {path}"),
            "Run `timedatectl set-ntp true` on the host.",
        )
    } else if now > *not_after {
        (format!("{path} has expired"), "Run `installer apply`, which renews it.")
    } else {
        (
            format!("{path} is not valid yet: its issuer's clock was ahead"),
            "Correct that clock, delete the certificate and run `installer apply`.",
        )
    };
    let clocks = format!("the host's clock reads {}, and the operator's {}", shown(now), shown(seen.time));
    let validity = format!("it is valid from {} to {}", shown(*not_before), shown(*not_after));
    Some((Finding::error(ID, message).evidence([validity, clocks]).fix(fix), path.as_str()))
}

/// A CA that most other hosts do not have, or a certificate that the host's own CA did not sign.
fn foreign<'a>(seen: &Observations, host: &'a Host) -> Option<Fault<'a>> {
    let copies = |own: &Certificate, same: bool| {
        let all = seen.hosts.values().flat_map(|host| &host.certificates);
        all.filter(|other| other.path == own.path && (other.sha256 == own.sha256) == same).count()
    };
    let fix = "Remove the file from the host and run `installer apply`, which writes the cluster's own.";
    let is_rotating = seen.hosts.values().flat_map(|host| &host.certificates).any(|ca| ca.is_ca && ca.has_second);
    let is_odd = |ca: &&Certificate| ca.is_ca && !is_rotating && copies(ca, false) >= copies(ca, true);
    if let Some(ca) = host.certificates.iter().find(is_odd) {
        let finding = Finding::error(ID, format!("{} is not the CA that the other hosts have", ca.path));
        let identity = format!("it is {}, with SHA-256 {}", ca.subject, ca.sha256);
        return Some((finding.evidence([identity]).fix(fix), ca.path.as_str()));
    }
    let leaf = host.certificates.iter().find(|certificate| certificate.verifies == Some(false))?;
    let finding = Finding::error(ID, format!("{} was not signed by the cluster's CA", leaf.path));
    let identity = format!("it is for {}, from another CA named {}", leaf.subject, leaf.issuer);
    Some((finding.evidence([identity]).fix(fix), leaf.path.as_str()))
}

/// The API's name, which this host dials, is missing from the API servers' certificate.
fn lacks_name<'a>(seen: &Observations, host: &Host, refusal: &'a Hit) -> Option<Fault<'a>> {
    let name =
        refusal.group("name").filter(|name| host.endpoint.as_ref().is_some_and(|endpoint| endpoint.name == *name))?;
    let mut all = seen.hosts.values().flat_map(|host| &host.certificates);
    let served =
        all.find(|served| served.path.ends_with("/apiserver.crt") && !served.names.iter().any(|has| has == name))?;
    let names = format!("{} is for {}", served.path, list(&served.names, 12));
    Some((Finding { evidence: vec![names], ..from_hit(refusal) }, name))
}
