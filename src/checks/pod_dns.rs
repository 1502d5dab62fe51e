//! DNS as a pod will see it: the node's search list, `ndots:5`, and no /etc/hosts.

use super::phrasing::{Seen, listed};
use crate::cluster::{Cluster, Host};
use crate::finding::{Finding, Id};
use crate::probe::names::{Names, wanted_by_pods};
use crate::probe::{Evidence, Facts};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(cluster.nodes()) {
        if facts.pod_resolver.upstream().is_empty() {
            let has = match &facts.pod_resolver.servers[..] {
                [] => "names no server".to_owned(),
                servers => format!("names only {}", listed(servers)),
            };
            let message = "The resolv.conf meant for pods has no name server that a pod can reach";
            let seen = format!("{} {has}", facts.pod_resolv_conf);
            findings.push(Finding::error(Id::DnsResolverLoop, message).seen(&host.name, seen));
        }
        let Some(probed) = evidence.hosts.get(&host.name) else { continue };
        let judge = |domain: &String| wildcard(cluster, evidence, (host, facts, &probed.names), domain);
        findings.extend(facts.pod_resolver.search.iter().filter_map(judge));
    }
    findings
}

fn wildcard(cluster: &Cluster, evidence: &Evidence, node: (&Host, &Facts, &Names), domain: &str) -> Option<Finding> {
    let (host, facts, names) = node;
    let servers = [facts.pod_resolver.upstream(), facts.resolver.servers.clone()].concat();
    let under = |name: &str| names.served(&servers, &format!("{name}.{domain}"));
    let captured = wanted_by_pods(cluster).into_iter().filter_map(|name| {
        let (wrong, right) = (under(name), evidence.resolve(&host.name, name));
        let right = if right.is_empty() { String::new() } else { format!(", not {}", listed(right)) };
        (!wrong.is_empty())
            .then(|| format!("a pod resolves {name} as {name}.{domain} and gets {}{right}", listed(wrong)))
    });
    let any = under(&evidence.unused_label);
    let any = (!any.is_empty())
        .then(|| format!("the made-up name {}.{domain} resolves to {}", evidence.unused_label, listed(any)));
    let lines: Vec<String> = captured.chain(any).collect();
    let apps = cluster.apps.domain.as_ref().filter(|apps| domain == *apps || domain.ends_with(&format!(".{apps}")));
    let finding = if lines.is_empty() {
        // The wildcard on a parent does not reach below a domain that exists.
        apps.filter(|apps| *apps == domain)?;
        let message = format!(
            "The apps domain {domain} is a search domain: once its wildcard exists, it will capture pods' look-ups"
        );
        Finding::warning(Id::DnsWildcardSearchDomain, message)
    } else {
        let message = format!(
            "A wildcard under the search domain {domain} sends pods to the wrong address for names outside the cluster"
        );
        Finding::error(Id::DnsWildcardSearchDomain, message).evidence(lines)
    };
    let search = format!("{} has `search {}`", facts.pod_resolv_conf, facts.pod_resolver.search.join(" "));
    Some(finding.on([&host.name]).evidence([search]).at(apps.and_then(|_| cluster.origins.of("apps.domain"))))
}
