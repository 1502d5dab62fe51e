//! The words of `inventory check`.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{Account, Concern, Status, VariableUse};
use crate::cluster::{Cluster, Role};
use crate::text::{count, list, wrap};

const WIDTH: usize = 110;
const STATUSES: [Status; 4] = [Status::Honoured, Status::Translated, Status::Unsupported, Status::Unknown];

pub fn cluster(cluster: &Cluster) -> String {
    let roles = [
        (cluster.masters().len(), "master"),
        (cluster.etcd().len(), "etcd member"),
        (cluster.balancers().len(), "balancer"),
        (cluster.with_role(Role::Infra).len(), "infra node"),
        (cluster.with_role(Role::Node).len(), "compute node"),
        (cluster.with_role(Role::Nfs).len(), "NFS server"),
    ];
    let roles = roles.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun));
    let endpoint = cluster.api.name.as_ref().or(cluster.endpoint_host().map(|host| &host.name));
    let mut text = format!(
        "{}: Kubernetes {} on {} ({})\nAPI at {}:{}, pods in {}, services in {}",
        cluster.name,
        cluster.kubernetes.version,
        count(cluster.hosts.len(), "host"),
        list(roles, 6),
        endpoint.map_or("", String::as_str),
        cluster.api.port,
        cluster.network.pods,
        cluster.network.services,
    );
    if !cluster.checks.skip.is_empty() {
        text += &format!("\nSkipped checks: {}", cluster.checks.skip.join(", "));
    }
    text
}

fn mark(concern: Option<Concern>) -> char {
    if concern.is_some_and(Concern::needs_consent) { '!' } else { ' ' }
}

fn heading(account: &Account) -> String {
    let number = |status| account.variables.iter().filter(|variable| variable.status == status).count();
    let numbers = STATUSES.map(|status| format!("{} {status}", number(status)));
    let grave = account.variables.iter().any(|variable| mark(variable.concern) == '!');
    let legend = if grave { "\n! bears on security or data, so `apply` asks for consent (--yes)" } else { "" };
    format!("Variables for {}: {}{legend}\n", account.written_for, numbers.join(", "))
}

/// A line for each variable.
pub fn every_variable(account: &Account) -> String {
    let line = |variable: &VariableUse| {
        let VariableUse { name, status, note, concern, location } = variable;
        format!("{} {status:<11}  {location}  {name}: {note}\n", mark(*concern))
    };
    heading(account) + &account.variables.iter().map(line).collect::<String>()
}

/// Variables in use by name, and those left out by topic, with their lines.
pub fn variables(account: &Account) -> String {
    let mut text = heading(account);
    for status in STATUSES {
        let variables: Vec<&VariableUse> = account.variables.iter().filter(|it| it.status == status).collect();
        if status == Status::Unsupported {
            let mut topics: IndexMap<&str, Vec<&VariableUse>> = IndexMap::new();
            variables.into_iter().for_each(|variable| topics.entry(variable.note).or_default().push(variable));
            let concern = |variables: &[&VariableUse]| variables.iter().filter_map(|variable| variable.concern).max();
            topics.sort_by_cached_key(|_, variables| std::cmp::Reverse(concern(variables)));
            for (topic, variables) in topics {
                text += &row(mark(concern(&variables)), status, &format!("{topic} ({})", places(&variables)));
            }
        } else if !variables.is_empty() {
            let names = list(variables.iter().map(|variable| &variable.name), 8);
            text += &row(' ', status, &format!("{names} ({})", places(&variables)));
        }
    }
    text + "--all gives each variable a line of its own.\n"
}

fn row(mark: char, status: Status, words: &str) -> String {
    format!("{mark} {status:<11}  {}\n", wrap(words, WIDTH - 15, "").join(&format!("\n{:15}", "")))
}

/// Such as `hosts.ini:3-5,9`.
fn places(variables: &[&VariableUse]) -> String {
    let mut files: IndexMap<&str, BTreeSet<usize>> = IndexMap::new();
    for VariableUse { location, .. } in variables {
        files.entry(&location.file).or_default().extend((location.line > 0).then_some(location.line));
    }
    let place = |(file, lines): (&str, BTreeSet<usize>)| {
        let lines = Vec::from_iter(lines);
        let span = |run: &[usize]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        let spans: Vec<String> = lines.chunk_by(|a, b| a + 1 == *b).map(span).collect();
        let file = file
            .rfind("group_vars/")
            .or(file.rfind("host_vars/"))
            .or(file.rfind('/').map(|at| at + 1))
            .map_or(file, |at| &file[at..]);
        if spans.is_empty() { file.to_owned() } else { format!("{file}:{}", list(spans, 8).replace(", ", ",")) }
    };
    list(files.into_iter().map(place), 4)
}
