//! The words of `inventory check`.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::{Account, Concern, Loss, Status, VariableUse};
use crate::cluster::{Cluster, Role};
use crate::finding::Location;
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
    let grave = account.losses.iter().any(|loss| loss.concern.needs_consent());
    let legend = if grave { "\n! affects security or data, so `apply` asks for consent once (--yes)" } else { "" };
    format!("Variables for {}: {}{legend}\n", account.written_for, numbers.join(", "))
}

/// A line for each variable, and then the losses.
pub fn every_variable(account: &Account) -> String {
    let line = |variable: &VariableUse| {
        let VariableUse { name, status, note, concern, left_out, location, .. } = variable;
        let parts = if left_out.is_empty() { String::new() } else { format!("; left out: {}", left_out.join(", ")) };
        format!("{} {status:<11}  {location}  {name}: {note}{parts}\n", mark(*concern))
    };
    let lines: String = account.variables.iter().map(line).collect();
    let losses: String = account.losses.iter().map(|it| loss(it, usize::MAX)).collect();
    heading(account) + &lines + if losses.is_empty() { "" } else { "Left out:\n" } + &losses
}

/// The variables by status, and then the losses.
pub fn variables(account: &Account) -> String {
    let mut text = heading(account);
    for status in STATUSES {
        // The rows of the losses have the rest.
        let is_listed =
            |it: &&VariableUse| it.status == status && (status < Status::Unsupported || it.concern.is_none());
        let variables: Vec<&VariableUse> = account.variables.iter().filter(is_listed).collect();
        if !variables.is_empty() {
            let names = list(variables.iter().map(|variable| &variable.name), 8);
            let places = places(variables.iter().map(|variable| &variable.location));
            text += &row(' ', &status.to_string(), &format!("{names} ({places})"));
        }
    }
    text.extend(account.losses.iter().map(|it| loss(it, 6)));
    text + "--all gives each variable a line of its own. Dotted keys and [tables] go in a --settings file.\n"
}

/// What is left out, which lines, parts (up to `most`) and defaults ask for it, and what to do instead.
fn loss(loss: &Loss, most: usize) -> String {
    let written = places(loss.causes.iter().filter_map(|cause| cause.location.as_ref()));
    let parts = list(loss.causes.iter().filter_map(|cause| cause.part.as_ref()).collect::<IndexSet<_>>(), most);
    let defaults = loss.causes.iter().filter(|cause| cause.default.is_some()).map(ToString::to_string);
    let label = if written.is_empty() { "default" } else { "unsupported" };
    let why: Vec<String> = [parts, written].into_iter().chain(defaults).filter(|text| !text.is_empty()).collect();
    row(mark(Some(loss.concern)), label, &format!("{} ({})", loss.what, why.join("; ")))
        + &row(' ', "  instead", loss.instead)
}

fn row(mark: char, label: &str, words: &str) -> String {
    format!("{mark} {label:<11}  {}\n", wrap(words, WIDTH - 15, "").join(&format!("\n{:15}", "")))
}

/// Such as `hosts.ini:3-5,9`, with one count of the places that do not fit.
fn places<'a>(locations: impl Iterator<Item = &'a Location>) -> String {
    const MOST_FILES: usize = 4;
    const MOST_SPANS: usize = 8;
    let mut files: IndexMap<&str, BTreeSet<usize>> = IndexMap::new();
    for location in locations {
        files.entry(&location.file).or_default().insert(location.line);
    }
    let mut hidden: usize = files.values().skip(MOST_FILES).map(BTreeSet::len).sum();
    let mut shown = Vec::new();
    for (file, lines) in files.into_iter().take(MOST_FILES) {
        let lines: Vec<usize> = lines.into_iter().filter(|line| *line > 0).collect();
        let mut runs = lines.chunk_by(|a, b| a + 1 == *b);
        let span = |run: &[usize]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        let spans: Vec<String> = runs.by_ref().take(MOST_SPANS).map(span).collect();
        hidden += runs.map(<[usize]>::len).sum::<usize>();
        let start = file.rfind("group_vars/").or(file.rfind("host_vars/")).or(file.rfind('/').map(|at| at + 1));
        let file = &file[start.unwrap_or(0)..];
        shown.push(if spans.is_empty() { file.to_owned() } else { format!("{file}:{}", spans.join(",")) });
    }
    let rest = if hidden > 0 { format!(" and {}", count(hidden, "other line")) } else { String::new() };
    shown.join(", ") + &rest
}
