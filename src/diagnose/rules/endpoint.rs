//! The way from each node to the API: the name, the balancer, and the balancer's backends.

use std::net::Ipv4Addr;

use crate::diagnose::Evidence;
use crate::diagnose::lead::{Depth, Lead, Subject, merge_alike};
use crate::diagnose::observations::{Endpoint, Observations};
use crate::finding::{Finding, Id};
use crate::text::list;

pub(super) fn leads(evidence: &Evidence) -> Vec<Lead> {
    // Without a ready API server, nothing on the way to one can be judged.
    let has_api = |seen: &&Observations| seen.hosts.values().any(|host| host.api_server == Some(Ok(())));
    let Some(seen) = evidence.observations.as_ref().filter(has_api) else { return Vec::new() };
    let mut leads = Vec::new();
    for (name, host) in &seen.hosts {
        let unreachable = host.endpoint.as_ref().and_then(|endpoint| unreachable(seen, endpoint));
        let unreachable = unreachable.map(|lead| Lead { finding: lead.finding.on([name]), ..lead });
        let unreachable = unreachable.map(|lead| lead.about([Subject::Endpoint(name.clone())]));
        let is_ready = |master: &str| {
            let serves = |unit: &crate::diagnose::observations::Unit| {
                unit.name == "kube-apiserver" && unit.seconds_in_state > 30
            };
            seen.hosts
                .get(master)
                .is_some_and(|master| master.api_server == Some(Ok(())) && master.units.iter().any(serves))
        };
        let missing = host.backends_down.iter().filter(|(master, _)| is_ready(master)).map(|(master, check)| {
            let finding = Finding::error(
                Id::LbBackendMissing,
                format!("{master} is ready, but the balancer {name} does not reach it"),
            )
            .on([name, master])
            .evidence([format!("HAProxy's last check: {check}")])
            .fix("Open the API's port between the two hosts.");
            Lead::new(Depth::Unit, finding).about([Subject::Endpoint(name.clone()), Subject::Endpoint(master.clone())])
        });
        leads.extend(unreachable.into_iter().chain(missing));
    }
    merge_alike(leads, |lead| lead.finding.message.clone())
}

fn unreachable(seen: &Observations, endpoint: &Endpoint) -> Option<Lead> {
    let Endpoint { name, port, addresses, connects } = endpoint;
    let error = connects.as_ref().err()?;
    let balancers = seen.hosts.iter().filter(|(_, host)| host.is_balancer);
    let expected: Vec<Ipv4Addr> = balancers.clone().filter_map(|(_, host)| host.address).collect();
    let shown = |addresses: &[Ipv4Addr]| list(addresses.iter().map(Ipv4Addr::to_string), 4);
    let is_elsewhere = !expected.is_empty() && !addresses.iter().any(|address| expected.contains(address));
    let finding = if addresses.is_empty() {
        Finding::error(Id::DnsApiName, format!("the API's name {name} does not resolve"))
            .fix("Add a DNS record for it that points at the balancer.")
    } else if is_elsewhere {
        let message = format!(
            "the API's name {name} resolves to {}, where the API does not answer; the balancer is {}",
            shown(addresses),
            shown(&expected)
        );
        Finding::error(Id::DnsApiName, message).fix(format!("Point {name} at the balancer."))
    } else {
        let finding = Finding::error(
            Id::LbEndpoint,
            format!("an API server is ready, but it cannot be reached through {name}:{port}"),
        );
        let suspects = balancers.flat_map(|(name, _)| [Subject::Host(name.clone()), Subject::unit(name, "haproxy")]);
        let finding = finding
            .evidence([error])
            .fix(format!("Check that the balancer listens on port {port}, and that no firewall is between."));
        return Some(Lead::new(Depth::Unit, finding).caused_by(suspects));
    };
    Some(Lead::new(Depth::Site, finding.evidence([error])))
}
