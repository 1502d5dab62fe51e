//! The add-ons, certificates, users, volumes and the virtual address.

use std::collections::BTreeSet;
use std::path::Path;

use super::names;
use crate::cluster::{AddOn, Certificate, Cluster, ROUTER_PORTS, Role, Volume, export_clients};
use crate::finding::Finding;
use crate::inventory::draft::{Problems, excerpt};
use crate::pki::{Credential, read_certificates};
use crate::text::closest;

const BUILT_IN_ROLES: [&str; 4] = ["view", "edit", "admin", "cluster-admin"];
const WARN_DAYS: i64 = 30;

pub fn check(cluster: &Cluster, problems: &mut Problems) {
    add_ons(cluster, problems);
    certificates(cluster, problems);
    access(cluster, problems);
    nfs(cluster, problems);
    virtual_address(cluster, problems);
}

pub fn must_be_label(name: &str, path: &str, problems: &mut Problems) {
    if !names::is_dns_label(name) {
        problems.bad_value(
            path,
            format!("cannot be `{}`", excerpt(name)),
            "Use up to 63 lower-case letters, digits and `-`.",
        );
    }
}

/// A size as Kubernetes writes it, such as `10Gi`.
pub fn is_quantity(text: &str) -> bool {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    number.parse::<f64>().is_ok_and(|number| number > 0.0)
        && ["", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi"].contains(&unit)
}

fn add_ons(cluster: &Cluster, problems: &mut Problems) {
    for add_on in AddOn::ALL {
        let path = format!("hosted.{}", add_on.name());
        if cluster.hosted.enabled(add_on) == Some(true) && !cluster.has(add_on) {
            let fix = "Set `apps.domain`, and give a host the role \"infra\".";
            problems.bad_value(
                &format!("{path}.enabled"),
                "is true, but there is no infra node or no apps domain",
                fix,
            );
        }
        if cluster.hosted.own_image(add_on).is_some_and(|image| image.parse::<crate::artifacts::Reference>().is_err()) {
            problems.bad_value(&format!("{path}.image"), "is not an image's name", "Write `registry/name:tag`.");
        }
    }
    for host in cluster.hosts.iter().filter(|host| host.has(Role::Infra) && cluster.has(AddOn::Router)) {
        let ports = [(Role::Master, cluster.master_port()), (Role::LoadBalancer, cluster.api.port)];
        if let Some((_, port)) = ports.iter().find(|(role, port)| host.has(*role) && ROUTER_PORTS.contains(port)) {
            let complaint = format!("is {port}, on which the router on {} listens", host.name);
            problems.bad_value(
                "api.port",
                complaint,
                "Use another, such as 8443, or set `hosted.router.enabled = false`.",
            );
        }
    }
    for (user, password) in &cluster.hosted.registry.users {
        if !names::is_flag(user) || ["admin", "node"].contains(&&**user) || !(1..=72).contains(&password.expose().len())
        {
            let fix = "Use a plain name other than `admin` and `node`, and a password of 1 to 72 bytes.";
            problems.bad_value(&format!("hosted.registry.users.{user}"), "cannot be a login", fix);
        }
    }
    if let Some(name) = cluster.name_of(AddOn::Registry).filter(|name| cluster.registries.contains_key(name)) {
        problems.bad_value(
            &format!("registries.{name}"),
            "is the hosted registry",
            "Take it out: the nodes know it already.",
        );
    }
}

fn certificates(cluster: &Cluster, problems: &mut Problems) {
    let api = &cluster.api;
    match (&api.certificate, &api.public_name) {
        (None, _) => {}
        (Some(files), Some(name)) if names::is_dns_name(name) && api.name.as_ref() != Some(name) => {
            certificate(files, name, "api.certificate", problems);
        }
        _ => problems.bad_value(
            "api.certificate",
            "needs an `api.public_name` that is a DNS name other than `api.name`",
            "Nodes dial `api.name` and trust only the cluster's CA. Give users a name of their own.",
        ),
    }
    if let (Some(files), Some(domain)) = (&cluster.hosted.router.certificate, &cluster.apps.domain) {
        certificate(files, &format!("*.{domain}"), "hosted.router.certificate", problems);
    }
}

fn certificate(files: &Certificate, name: &str, path: &str, problems: &mut Problems) {
    authority(files.ca.as_deref(), &format!("{path}.ca"), problems);
    // A missing file is reported with the other paths.
    if !files.cert.exists() || !files.key.exists() {
        return;
    }
    match Credential::read(files, name).map(|credential| credential.days_left()) {
        Ok(Some(days)) if days >= WARN_DAYS => {}
        Ok(days) => {
            let state = days.map_or("is not valid now".to_owned(), |days| format!("expires in {days} days"));
            let finding = Finding::warning("pki.expiry", format!("the certificate for {name} {state}"));
            problems.add(path, finding.fix("Replace its files, and apply again."));
        }
        Err(error) => {
            let fix = format!("Give a PEM certificate for {name}, and its key without a passphrase.");
            problems.bad_value(path, format!("cannot be used: {error:#}"), fix);
        }
    }
}

fn authority(file: Option<&Path>, path: &str, problems: &mut Problems) {
    if let Some(Err(error)) = file.filter(|file| file.exists()).map(read_certificates) {
        problems.bad_value(path, format!("cannot be used: {error:#}"), "Give the CA's certificate in PEM.");
    }
}

fn access(cluster: &Cluster, problems: &mut Problems) {
    for (index, binding) in cluster.access.bindings.iter().enumerate() {
        let (path, role) = (format!("access.bindings.{index}"), binding.role.as_str());
        if role.is_empty() || role.len() > 200 || role.contains(['/', '%', ' ']) {
            problems.bad_value(&format!("{path}.role"), "is not a ClusterRole's name", "Name one, such as \"view\".");
        } else if let Some(likely) = closest(role, BUILT_IN_ROLES).filter(|likely| *likely != role) {
            let finding = Finding::warning("inventory.value", format!("`{}` is no built-in role", excerpt(role)));
            problems.add(&format!("{path}.role"), finding.fix(format!("Did you mean `{likely}`?")));
        }
        let mut subjects = binding.users.iter().chain(&binding.groups).peekable();
        if subjects.peek().is_none() || subjects.any(String::is_empty) {
            problems.bad_value(&path, "names nobody, or has an empty name", "List `users` or `groups`.");
        }
        binding.namespace.iter().for_each(|name| must_be_label(name, &format!("{path}.namespace"), problems));
    }
    let mut issuers = BTreeSet::new();
    for (index, provider) in cluster.access.openid.iter().enumerate() {
        let (path, issuer) = (format!("access.openid.{index}"), &provider.issuer);
        let plain = issuer.starts_with("https://") && names::is_http_url(issuer) && !issuer.contains(['?', '#', '@']);
        if !plain || !issuers.insert(issuer) {
            let fix = "Write each provider's own HTTPS URL, without a login, query or fragment.";
            problems.bad_value(&format!("{path}.issuer"), "cannot be an issuer, or is there twice", fix);
        }
        let claims = [("username_claim", &provider.username_claim), ("groups_claim", &provider.groups_claim)];
        let texts = claims
            .map(|(key, claim)| (key, claim.as_ref()))
            .into_iter()
            .chain([("client_id", Some(&provider.client_id))]);
        for (key, _) in texts.filter(|(_, text)| text.is_some_and(String::is_empty)) {
            problems.bad_value(&format!("{path}.{key}"), "is empty", "Write what the provider's tokens have.");
        }
        authority(provider.ca.as_deref(), &format!("{path}.ca"), problems);
    }
}

fn nfs(cluster: &Cluster, problems: &mut Problems) {
    let (servers, mut seen) = (cluster.with_role(Role::Nfs).len(), BTreeSet::new());
    if servers != 1 && cluster.exports().next().is_some() {
        let fix = "Give one host that role, or name each volume's `server`.";
        problems.bad_value(
            "nfs.volumes",
            format!("needs one host with the role \"nfs\", and there are {servers}"),
            fix,
        );
    }
    for (index, entry) in cluster.nfs.volumes.iter().enumerate() {
        let path = format!("nfs.volumes.{index}");
        volume(entry, &path, problems);
        if !seen.insert(&entry.name) {
            problems.bad_value(&format!("{path}.name"), "is that of an earlier volume", "Give each its own name.");
        }
    }
    if cluster.hosted.registry.volume.as_ref().is_some_and(|name| !seen.contains(name)) {
        problems.bad_value(
            "hosted.registry.volume",
            "names none of `nfs.volumes`",
            "Add that volume, or leave this out.",
        );
    }
}

fn volume(volume: &Volume, path: &str, problems: &mut Problems) {
    must_be_label(&volume.name, &format!("{path}.name"), problems);
    let plain_folder = |folder: &String| {
        folder.starts_with('/')
            && folder.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
            && folder.split('/').all(|part| part != "..")
    };
    let plain_label = |(key, value): (&String, &String)| names::is_label_key(key) && names::is_label_value(value);
    let rules = [
        ("size", is_quantity(&volume.size), "Write a size such as \"10Gi\"."),
        (
            "directory",
            volume.directory.iter().all(plain_folder),
            "Write an absolute path of letters, digits, `-`, `_` and `.`.",
        ),
        (
            "options",
            volume.options.iter().all(|it| export_clients(it).is_some()),
            "Write `CLIENT(OPTION,…)`, as in \"*(rw,root_squash)\".",
        ),
        ("server", volume.server.iter().all(|it| names::is_name_or_address(it)), "Write a name or an address alone."),
        ("labels", volume.labels.iter().all(plain_label), "Use letters, digits, `-`, `_` and `.`."),
    ];
    for (key, _, fix) in rules.into_iter().filter(|(_, holds, _)| !holds) {
        problems.bad_value(&format!("{path}.{key}"), "cannot be used", fix);
    }
}

fn virtual_address(cluster: &Cluster, problems: &mut Problems) {
    let Some(address) = cluster.api.virtual_address else { return };
    let taken = cluster.hosts.iter().any(|host| host.address == Some(address))
        || [cluster.network.pods, cluster.network.services].iter().any(|range| range.contains(&address));
    if cluster.balancers().len() < 2 {
        let fix = "Give two hosts the role \"load-balancer\", or leave this out.";
        problems.bad_value("api.virtual_address", "has no two balancers to move between", fix);
    } else if taken
        || address.is_loopback()
        || address.is_multicast()
        || address.is_unspecified()
        || address.is_broadcast()
    {
        let fix = "Choose an address on the balancers' network that nothing else has.";
        problems.bad_value("api.virtual_address", format!("cannot be {address}"), fix);
    }
}
