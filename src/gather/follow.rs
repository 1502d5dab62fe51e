//! Follows a failing pod's symptom down, from inside that pod. It asks the pod's own name server, and
//! dials only the inventory's etcd members, never an address from a log.

use std::collections::BTreeSet;

use serde_json::Value;

use super::request::{FOLLOWING, Request};
use super::{host, sections};
use crate::cluster::{ETCD_CLIENT_PORT, Host};
use crate::diagnose::observations::{MemberView, PodView};
use crate::event::Concern;
use crate::kube::{readiness, text_at};

const SCRIPT: &str = include_str!("scripts/pod.sh");
const MOST_PODS: usize = 6;

/// Pods whose containers have run and are not well, those that a failed step names first.
pub(super) fn failing<'a>(request: &Request, pods: &'a [Value]) -> Vec<&'a Value> {
    let has_run = |pod: &Value| readiness::containers(pod).any(|status| !text_at(status, "/containerID").is_empty());
    let mut pods: Vec<&Value> =
        pods.iter().filter(|pod| has_run(pod) && readiness::of_pod(pod) != readiness::Readiness::Ready).collect();
    let concern = |pod: &Value| Concern::Object(text_at(pod, "/metadata/name").to_owned());
    pods.sort_by_key(|pod| !request.failures.iter().any(|it| it.failure.concerns.contains(&concern(pod))));
    let mut owners = BTreeSet::new();
    pods.retain(|pod| {
        let owner = pod.pointer("/metadata/ownerReferences/0/uid").unwrap_or(&pod["metadata"]["uid"]);
        owners.insert(text_at(owner, ""))
    });
    pods.truncate(MOST_PODS);
    pods
}

/// The error says what was left out.
pub(super) async fn view(request: &Request<'_>, pod: &Value) -> Result<PodView, String> {
    let [namespace, name, node] =
        ["/metadata/namespace", "/metadata/name", "/spec/nodeName"].map(|field| text_at(pod, field).to_owned());
    let failed = |why: String| format!("probes from pod {namespace}/{name}: {why}");
    let with_address = |member: &Host| Some((member.name.clone(), host::address_of(request, member)?));
    let members: Vec<_> = request.cluster.etcd().into_iter().filter_map(with_address).collect();
    let network = &request.cluster.network;
    let service = format!("kubernetes.default.svc.{}", network.domain);
    let made_up = format!("x{}", crate::secret::nonce());
    let mut arguments = vec![namespace.clone(), name.clone(), made_up, service, ETCD_CLIENT_PORT.to_string()];
    arguments.extend(members.iter().map(|(name, address)| format!("{name}={address}")));
    let remote = request.fleet.get(&node).map_err(|error| failed(error.to_string()))?;
    let limit = request.allows(FOLLOWING);
    let found = sections::run(&remote, "probe from a pod", SCRIPT, &arguments, limit).await.map_err(failed)?;
    let section = |name: &str| found.get(name).map_or("", String::as_str);
    let is_from_a_tool = |line: &&str| ["mount:", "unshare:", "nsenter:"].iter().any(|tool| line.starts_with(tool));
    if let Some(line) = section("service").lines().find(is_from_a_tool) {
        return Err(failed(line.to_owned()));
    }
    let setting = |key: &str| {
        let values = section("resolv.conf").lines().filter_map(|line| line.strip_prefix(key));
        values.flat_map(str::split_whitespace).collect::<Vec<_>>()
    };
    let wildcards = found
        .iter()
        .filter_map(|(name, text)| Some((name.strip_prefix("wildcard/")?.to_owned(), sections::addresses(text))));
    let member = |(name, address): (String, _)| MemberView {
        resolves_to: sections::addresses(section(&format!("resolve/{name}"))),
        from_pod: sections::outcome(section(&format!("from-pod/{name}"))),
        from_node: sections::outcome(section(&format!("from-node/{name}"))),
        name,
        address,
    };
    let uses_cluster_dns = setting("nameserver ").contains(&network.dns_address().to_string().as_str());
    Ok(PodView {
        search: setting("search ").into_iter().map(str::to_owned).collect(),
        ndots: setting("options ").iter().find_map(|option| option.strip_prefix("ndots:")?.parse().ok()).unwrap_or(1),
        cluster_dns: uses_cluster_dns.then(|| !sections::addresses(section("service")).is_empty()),
        wildcards: wildcards.filter(|(_, addresses)| !addresses.is_empty()).collect(),
        members: members.into_iter().map(member).collect(),
        namespace,
        pod: name,
        node,
    })
}
