//! Playbooks and a cluster, checked and expanded into a [`Plan`].

use std::collections::HashMap;
use std::sync::Arc;

use toml::Spanned;

use super::{Group, Need, Plan, Step, conditions};
use crate::cluster::{AddOn, Cluster, Host, Role};
use crate::event::{Operation, PhaseInfo, StepId};
use crate::finding::{BadInput, Finding};
use crate::playbook::{OpSpec, Playbook, Scope, StepSpec, invalid};
use crate::template::Templates;
use crate::text::suggest;

/// A playbook step, before it is expanded over hosts. Its index is its group's.
struct Entry<'a> {
    name: String,
    playbook: &'a Playbook,
    spec: &'a StepSpec,
}

type Link = (usize, Option<fn(usize) -> Need>);

/// The plan of an install.
pub fn compile(cluster: &Cluster, playbooks: &[Playbook], templates: &Templates) -> Result<Plan, BadInput> {
    compile_for(&Operation::Apply, cluster, playbooks, templates)
}

/// Every playbook is checked, whether or not the operation uses it.
pub fn compile_for(
    operation: &Operation,
    cluster: &Cluster,
    playbooks: &[Playbook],
    templates: &Templates,
) -> Result<Plan, BadInput> {
    let entries: Vec<Entry<'_>> = playbooks
        .iter()
        .flat_map(|playbook| playbook.steps.iter().map(move |spec| (playbook, spec)))
        .map(|(playbook, spec)| Entry { name: format!("{}/{}", playbook.id, spec.name.get_ref()), playbook, spec })
        .collect();
    let mut mistakes = misnamed_phases(playbooks);
    mistakes.extend(playbooks.iter().filter_map(unknown_command));
    mistakes.extend(entries.iter().enumerate().flat_map(|(index, entry)| check(entry, &entries[..index], templates)));
    let mut links = vec![Vec::new(); entries.len()];
    (0..entries.len()).for_each(|index| resolve(index, &entries, &mut links, &mut mistakes));
    mistakes.extend(cycle(&entries, &links));
    if !mistakes.is_empty() {
        return Err(BadInput(mistakes));
    }
    let own = || playbooks.iter().filter(|playbook| playbook.only.as_deref() == Some(operation.command()));
    let takes_all = !own().any(|playbook| playbook.is_built_in);
    let takes_part = |entry: &Entry<'_>| match &entry.playbook.only {
        Some(only) => only == operation.command(),
        None if takes_all || matches!(entry.spec.op, OpSpec::Preamble(_)) => true,
        None => own().flat_map(|it| &it.with).any(|it| ["*", &entry.name, &entry.playbook.id].contains(&it.as_str())),
    };
    let mut plan = expand(cluster, &entries, takes_part);
    connect(cluster, &mut plan, &links);
    Ok(plan)
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

const NAMING: &str = "Give it a name of its own, in lower-case letters, digits and dashes.";

fn misnamed_phases(playbooks: &[Playbook]) -> Vec<Finding> {
    let repeated = |index: usize| playbooks[..index].iter().any(|earlier| earlier.id == playbooks[index].id);
    (0..playbooks.len())
        .filter(|index| repeated(*index) || !is_plain(&playbooks[*index].id))
        .map(|index| &playbooks[index])
        .map(|playbook| {
            invalid(format!("A phase cannot have the id `{}`.", playbook.id)).at(playbook.location()).fix(NAMING)
        })
        .collect()
}

fn unknown_command(playbook: &Playbook) -> Option<Finding> {
    let only = playbook.only.as_deref().filter(|only| !Operation::COMMANDS.contains(only))?;
    let mistake = invalid(format!("`only` names `{only}`, which is not a command that runs playbooks."));
    Some(mistake.at(playbook.location()).fix(suggest(only, Operation::COMMANDS)))
}

fn check(entry: &Entry<'_>, earlier: &[Entry<'_>], templates: &Templates) -> Vec<Finding> {
    let Entry { name, playbook, spec } = entry;
    let mut mistakes = Vec::new();
    if !is_plain(spec.name.get_ref()) || earlier.iter().any(|other| other.name == *name) {
        mistakes.push(invalid(format!("A step cannot have the name `{name}`.")).fix(NAMING));
    }
    for template in spec.op.templates().into_iter().filter(|template| templates.source(template).is_err()) {
        mistakes.push(invalid(format!("There is no template `{template}`.")).fix(suggest(template, templates.names())));
    }
    if let Some(when) =
        spec.when.as_ref().map(Spanned::get_ref).filter(|when| !conditions::names().any(|it| it == *when))
    {
        mistakes.push(invalid(format!("There is no condition `{when}`.")).fix(suggest(when, conditions::names())));
    }
    if let OpSpec::AddOn(add_on) = &spec.op
        && AddOn::named(add_on).is_none()
    {
        mistakes.push(
            invalid(format!("There is no add-on `{add_on}`.")).fix(suggest(add_on, AddOn::all().map(|it| it.name))),
        );
    }
    let per_service = matches!(spec.on, Scope::Services | Scope::NetworkServices);
    if (spec.op.needs_host() && (per_service || spec.on == Scope::Cluster))
        || (matches!(spec.op, OpSpec::CatalogService {}) && !per_service)
    {
        mistakes.push(invalid(format!("The op of `{name}` cannot run where `on` says.")).fix("Change `on`."));
    }
    mistakes.into_iter().map(|mistake| mistake.at(playbook.location_of(&spec.name))).collect()
}

fn resolve(index: usize, entries: &[Entry<'_>], links: &mut [Vec<Link>], mistakes: &mut Vec<Finding>) {
    let entry = &entries[index];
    let mut find = |name: &Spanned<String>| {
        let full = match name.get_ref() {
            short if !short.contains('/') => format!("{}/{short}", entry.playbook.id),
            full => full.clone(),
        };
        let found = entries.iter().position(|other| other.name == full);
        if found.is_none() {
            let mistake = invalid(format!("`{}` needs `{full}`, which is not a step.", entry.name));
            let fix = suggest(&full, entries.iter().map(|other| other.name.as_str()));
            mistakes.push(mistake.at(entry.playbook.location_of(name)).fix(fix));
        }
        found
    };
    entry.spec.batched_with.as_ref().map(&mut find);
    let (spec, all) = (entry.spec, Some(Need::All as fn(usize) -> Need));
    for (names, kind) in [
        (&spec.needs, None),
        (&spec.needs_all, all),
        (&spec.needs_any, Some(Need::Any)),
        (&spec.after, Some(Need::After)),
    ] {
        links[index].extend(names.iter().filter_map(|name| Some((find(name)?, kind))));
    }
    if spec.last {
        links[index].extend((0..entries.len()).filter(|other| !entries[*other].spec.last).map(|other| (other, all)));
    }
    for (names, kind) in [(&spec.before, None), (&spec.before_all, all)] {
        names.iter().filter_map(&mut find).for_each(|later| links[later].push((index, kind)));
    }
}

fn cycle(entries: &[Entry<'_>], links: &[Vec<Link>]) -> Option<Finding> {
    let mut free = vec![false; links.len()];
    while let Some(next) = (0..links.len()).find(|&at| !free[at] && links[at].iter().all(|(to, _)| free[*to])) {
        free[next] = true;
    }
    // Each step that is left needs another that is left, so a walk among them must come round.
    let mut walk = vec![free.iter().position(|free| !free)?];
    loop {
        let next = links[*walk.last()?].iter().map(|(to, _)| *to).find(|to| !free[*to])?;
        if let Some(start) = walk.iter().position(|seen| *seen == next) {
            let names: Vec<&str> = walk[start..].iter().chain([&next]).map(|at| entries[*at].name.as_str()).collect();
            let at = entries[next].playbook.location_of(&entries[next].spec.name);
            let message = format!("Steps wait for each other in a cycle: {}.", names.join(" needs "));
            return Some(invalid(message).at(at).fix("Remove one of these needs."));
        }
        walk.push(next);
    }
}

fn expand(cluster: &Cluster, entries: &[Entry<'_>], takes_part: impl Fn(&Entry<'_>) -> bool) -> Plan {
    let mut plan = Plan { phases: Vec::new(), steps: Vec::new(), groups: Vec::new() };
    let mut hosts: Vec<&Host> = cluster.hosts.iter().collect();
    hosts.sort_by_key(|host| &host.name);
    let has_infra = hosts.iter().any(|host| host.has(Role::Infra));

    for (group, entry @ Entry { name, playbook, spec }) in entries.iter().enumerate() {
        let on_hosts = |wanted: &dyn Fn(&Host) -> bool| -> Vec<_> {
            let chosen = hosts.iter().filter(|host| wanted(host));
            chosen.map(|host| (Some(host.name.clone()), None)).collect()
        };
        let services = cluster.catalog.services.iter();
        let copies = match spec.on {
            _ if !takes_part(entry)
                || spec.when.as_ref().is_some_and(|when| !conditions::holds(when.get_ref(), cluster)) =>
            {
                Vec::new()
            }
            Scope::All => on_hosts(&|_| true),
            Scope::Masters => on_hosts(&|host| host.has(Role::Master)),
            Scope::NonMasters => on_hosts(&|host| !host.has(Role::Master)),
            Scope::Etcd => on_hosts(&|host| cluster.is_etcd_member(host)),
            Scope::ControlPlane => on_hosts(&|host| host.has(Role::Master) || host.has(Role::Etcd)),
            Scope::Balancers => on_hosts(&|host| host.has(Role::LoadBalancer)),
            Scope::Nodes => on_hosts(&Host::is_node),
            Scope::Infra => on_hosts(&|host| host.has(Role::Infra)),
            Scope::AddOnNodes => on_hosts(&|host| host.has(Role::Infra) || (host.is_node() && !has_infra)),
            Scope::NfsClients => on_hosts(&|host| cluster.mounts_nfs(host)),
            Scope::Nfs => on_hosts(&|host| cluster.serves_nfs(host)),
            Scope::PortFilters => on_hosts(&|host| cluster.filters_ports(host)),
            Scope::Cluster => vec![(None, None)],
            Scope::Services | Scope::NetworkServices => services
                .filter(|service| service.pod_network == (spec.on == Scope::NetworkServices))
                .map(|service| (None, Some(service.name.clone())))
                .collect(),
        };
        let start = plan.steps.len();
        plan.groups.push(Group { name: name.clone(), steps: start..start + copies.len() });
        if copies.is_empty() {
            continue;
        }
        if plan.phases.last().is_none_or(|phase| phase.id != playbook.id) {
            plan.phases.push(PhaseInfo { id: playbook.id.clone(), title: playbook.title.clone(), steps: 0 });
        }
        let (phase, spec) = (plan.phases.len() - 1, Arc::new((*spec).clone()));
        plan.phases[phase].steps += copies.len();
        let step = |(host, service): (Option<String>, Option<String>)| {
            let id = StepId::new(name, host.as_deref(), service.as_deref());
            Step { id, phase, group, host, service, spec: spec.clone(), needs: Vec::new() }
        };
        plan.steps.extend(copies.into_iter().map(step));
    }
    plan
}

fn connect(cluster: &Cluster, plan: &mut Plan, links: &[Vec<Link>]) {
    let by_service: HashMap<&str, usize> =
        plan.steps.iter().enumerate().filter_map(|(index, step)| Some((step.service.as_deref()?, index))).collect();
    let needs_of = |step: &Step| -> Vec<Need> {
        let linked = links[step.group].iter().filter_map(|(group, kind)| {
            let range = plan.groups[*group].steps.clone();
            let copies = &plan.steps[range.clone()];
            match (kind, &copies.first()?.host, &step.host) {
                (Some(kind), ..) => Some(kind(*group)),
                (None, Some(_), Some(_)) => {
                    let here = copies.binary_search_by(|copy| copy.host.cmp(&step.host)).ok()?;
                    Some(Need::Step(range.start + here))
                }
                (None, ..) => Some(Need::All(*group)),
            }
        });
        let services = cluster.catalog.services.iter().filter(|service| Some(&service.name) == step.service.as_ref());
        let named = services.flat_map(|service| &service.needs).filter_map(|name| by_service.get(name.as_str()));
        linked.chain(named.copied().map(Need::Step)).collect()
    };
    let needs: Vec<Vec<Need>> = plan.steps.iter().map(needs_of).collect();
    plan.steps.iter_mut().zip(needs).for_each(|(step, needs)| step.needs = needs);
}
