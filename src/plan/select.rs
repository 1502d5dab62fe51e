//! `--from`, `--phase` and `--limit`: the steps that a run may change.

use std::collections::BTreeSet;

use super::Plan;
use crate::cluster::{Cluster, Host, Role};
use crate::event::Selection;
use crate::finding::{BadInput, Finding, Id};
use crate::playbook::OpSpec;
use crate::text::suggest;

const GROUPS: [&str; 6] = ["masters", "etcd", "lb", "infra", "nodes", "nfs"];

/// Whether each step is chosen. Steps of the whole cluster go with the masters.
pub fn select(plan: &Plan, cluster: &Cluster, selection: &Selection) -> Result<Vec<bool>, BadInput> {
    let mut mistakes = Vec::new();
    let mut phase = |id: &Option<String>| {
        let id = id.as_ref()?;
        let found = plan.phases.iter().position(|phase| phase.id == *id);
        if found.is_none() {
            let fix = suggest(id, plan.phases.iter().map(|phase| phase.id.as_str()));
            mistakes.push(Finding::error(Id::UsagePhase, format!("This install has no phase `{id}`.")).fix(fix));
        }
        found
    };
    let (from, only) = (phase(&selection.from), phase(&selection.phase));
    let limited = limited_hosts(cluster, &selection.limit).map_err(|BadInput(unknown)| mistakes.extend(unknown));
    let Some(hosts) = limited.ok().filter(|_| mistakes.is_empty()) else { return Err(BadInput(mistakes)) };
    let has_master = cluster.masters().iter().any(|master| hosts.contains(master.name.as_str()));
    let chosen = plan.steps.iter().map(|step| {
        let in_phase = from.is_none_or(|from| step.phase >= from) && only.is_none_or(|only| step.phase == only);
        let on_host = step.host.as_deref().map_or(has_master, |host| hosts.contains(host));
        matches!(step.spec.op, OpSpec::Preamble(_)) || (in_phase && on_host)
    });
    Ok(chosen.collect())
}

/// The hosts that `--limit` names, which is all of them where it is empty.
pub fn limited_hosts<'a>(cluster: &'a Cluster, limit: &[String]) -> Result<BTreeSet<&'a str>, BadInput> {
    let (mut hosts, mut mistakes) = (Vec::from_iter(cluster.hosts.iter().filter(|_| limit.is_empty())), Vec::new());
    for word in limit {
        let found = hosts_named(cluster, &word.trim().to_lowercase());
        if found.is_empty() {
            let names = cluster.hosts.iter().flat_map(|host| [host.name.as_str(), short_name(host)]);
            let mistake = Finding::error(Id::UsageLimit, format!("No host in the inventory matches `{word}`."));
            mistakes.push(mistake.fix(suggest(word, names.chain(GROUPS))));
        }
        hosts.extend(found);
    }
    if mistakes.is_empty() {
        Ok(hosts.iter().map(|host| host.name.as_str()).collect())
    } else {
        Err(BadInput(mistakes))
    }
}

fn short_name(host: &Host) -> &str {
    host.name.split('.').next().unwrap_or_default()
}

fn hosts_named<'a>(cluster: &'a Cluster, word: &str) -> Vec<&'a Host> {
    if let Some(host) = cluster.host(word) {
        return vec![host];
    }
    let matches = |name: &str| wildmatch::WildMatch::new(word).matches(name);
    let named: Vec<&Host> =
        cluster.hosts.iter().filter(|host| matches(&host.name) || matches(short_name(host))).collect();
    match word {
        _ if !named.is_empty() => named,
        "masters" => cluster.masters(),
        "etcd" => cluster.etcd(),
        "lb" => cluster.balancers(),
        "infra" => cluster.with_role(Role::Infra),
        "nfs" => cluster.with_role(Role::Nfs),
        "nodes" => cluster.nodes(),
        _ => named,
    }
}
