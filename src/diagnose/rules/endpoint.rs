//! The way from each node to the API: the name, the balancer, and the balancer's backends.

use std::net::Ipv4Addr;

use crate::diagnose::Evidence;
use crate::diagnose::lead::{Depth, Lead, Subject, merge_alike};
use crate::diagnose::observations::{Endpoint, Host, Observations, Unit};
use crate::finding::{Finding, Id};
use crate::text::list;

pub(super) fn leads(evidence: &Evidence) -> Vec<Lead> {
    // Without a ready API server, nothing on the way to one can be judged.
    let has_api = |seen: &&Observations| seen.hosts.values().any(|host| host.api_server == Some(Ok(())));
    let Some(seen) = evidence.observations.as_ref().filter(has_api) else { return Vec::new() };
    let serves = |unit: &Unit| unit.name == "kube-apiserver" && unit.seconds_in_state > 30;
    let is_ready = |master: &Host| master.api_server == Some(Ok(())) && master.units.iter().any(serves);
    let mut leads = Vec::new();
    for (name, host) in &seen.hosts {
        let way = Subject::Endpoint(name.clone());
        if let Some(lead) = host.endpoint.as_ref().and_then(|endpoint| unreachable(seen, endpoint)) {
            leads.push(Lead { finding: lead.finding.on([name]), ..lead }.about([way.clone()]));
        }
        for (master, check) in host.backends_down.iter().filter(|(it, _)| seen.hosts.get(*it).is_some_and(is_ready)) {
            let message = format!("{master} is ready, but the balancer {name} does not reach it");
            let finding = Finding::error(Id::LbBackendMissing, message)
                .on([name, master])
                .evidence([format!("HAProxy's last check: {check}")])
                .fix("Open the API's port between the two hosts.");
            leads.push(Lead::new(Depth::Unit, finding).about([way.clone(), Subject::Endpoint(master.clone())]));
        }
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
        let message = format!("an API server is ready, but it cannot be reached through {name}:{port}");
        let fix = format!("Check that the balancer listens on port {port}, and that no firewall is between.");
        let suspects = balancers.flat_map(|(name, _)| [Subject::Host(name.clone()), Subject::unit(name, "haproxy")]);
        let finding = Finding::error(Id::LbEndpoint, message).evidence([error]).fix(fix);
        return Some(Lead::new(Depth::Unit, finding).caused_by(suspects));
    };
    Some(Lead::new(Depth::Site, finding.evidence([error])))
}
