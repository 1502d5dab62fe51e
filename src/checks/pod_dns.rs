//! DNS as a pod will see it: the node's search list, `ndots:5`, and no /etc/hosts.

use super::{Entry, Family, Seen, listed};
use crate::cluster::{Cluster, Host};
use crate::finding::Finding;
use crate::probe::names::{Names, wanted_by_pods};
use crate::probe::{Evidence, Facts};

pub(super) const FAMILY: Family = Family { entries: &[WILDCARD, LOOP], check };

const WILDCARD: Entry = Entry {
    id: "dns.wildcard-search-domain",
    title: "A wildcard under a search domain captures pods' look-ups",
    explanation: "A pod tries each of its node's search domains before a name with fewer than five dots. With a \
        wildcard on example.com and `search example.com`, it resolves master1.example.com as \
        master1.example.com.example.com and dials the wildcard's address. The hosts resolve the name correctly, so \
        everything looks well from them. A wildcard on apps.example.com is harmless.",
    fix: "Move the wildcard to a subdomain of its own and set `apps.domain` to it. Or take the domain off the nodes' \
        search list, or point `kubernetes.kubelet.resolvConf` at a file without it.",
};

const LOOP: Entry = Entry {
    id: "dns.resolver-loop",
    title: "Pods would get no usable name server",
    explanation: "The cluster's DNS forwards to the servers in the node's resolv.conf. In a pod, a loopback address \
        is the pod itself, so it would forward to itself and crash. Behind systemd-resolved, NetworkManager or \
        dnsmasq, the installer uses their file of upstream servers instead.",
    fix: "Put a real name server in /etc/resolv.conf, or point `kubernetes.kubelet.resolvConf` at a file that has one.",
};

fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (host, facts) in evidence.read(cluster.nodes()) {
        if facts.pod_resolver.upstream().is_empty() {
            let has = match &facts.pod_resolver.servers[..] {
                [] => "names no server".to_owned(),
                servers => format!("names only {}", listed(servers)),
            };
            let message = "The resolv.conf meant for pods has no name server that a pod can reach";
            findings.push(
                Finding::error(LOOP.id, message)
                    .seen(&host.name, format!("{} {has}", facts.pod_resolv_conf))
                    .fix(LOOP.fix),
            );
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
        Finding::warning(WILDCARD.id, message)
    } else {
        let message = format!(
            "A wildcard under the search domain {domain} sends pods to the wrong address for names outside the cluster"
        );
        Finding::error(WILDCARD.id, message).evidence(lines)
    };
    let search = format!("{} has `search {}`", facts.pod_resolv_conf, facts.pod_resolver.search.join(" "));
    Some(
        finding
            .on([&host.name])
            .evidence([search])
            .fix(WILDCARD.fix)
            .at(apps.and_then(|_| cluster.origins.of("apps.domain"))),
    )
}
