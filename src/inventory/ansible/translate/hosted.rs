//! openshift-ansible's router, registry, console, NFS volumes, certificates and OpenID providers.

use serde_json::{Value, json};

use super::Concern;
use super::table::{CERTIFICATES, LOGINS};
use super::values::{Found, Output, Reader};
use crate::cluster::{AddOn, Role};
use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::jinja::library::nearby;
use crate::inventory::validate::names::normalise;

/// The variables of one volume. They differ only in their prefix.
pub struct Storage {
    /// The kind, the server, and then those for `VOLUME_KEYS`.
    pub names: &'static str,
    topic: &'static str,
    default_name: &'static str,
    default_size: &'static str,
    default_mode: &'static str,
}

const VOLUME_KEYS: [&str; 6] = ["name", "size", "directory", "options", "access_modes", "labels"];

macro_rules! storage_names {
    ($prefix:literal) => {
        concat!(
            $prefix,
            "kind ",
            $prefix,
            "host ",
            $prefix,
            "volume_name ",
            $prefix,
            "volume_size ",
            $prefix,
            "nfs_directory ",
            $prefix,
            "nfs_options ",
            $prefix,
            "access_modes ",
            $prefix,
            "labels",
        )
    };
}

pub const REGISTRY_STORAGE: Storage = Storage {
    names: storage_names!("openshift_hosted_registry_storage_"),
    topic: "the image registry's storage",
    default_name: "registry",
    default_size: "5Gi",
    default_mode: "ReadWriteMany",
};
pub const BROKER_STORAGE: Storage = Storage {
    names: storage_names!("openshift_hosted_etcd_storage_"),
    topic: "the service broker's storage",
    default_name: "etcd",
    default_size: "1Gi",
    default_mode: "ReadWriteOnce",
};

const SWITCHES: &[(AddOn, &str, &str)] = &[
    (AddOn::Router, "openshift_hosted_manage_router", "the router, for want of infra nodes or an apps domain"),
    (AddOn::Registry, "openshift_hosted_manage_registry", "the registry, for want of infra nodes or an apps domain"),
    (
        AddOn::Console,
        "openshift_console_install openshift_web_console_install",
        "the console, for want of infra nodes or an apps domain",
    ),
];

pub fn settings(reader: &Reader, out: &mut Output) {
    add_ons(reader, out);
    if let Some((name, from)) = volume(&REGISTRY_STORAGE, reader, out) {
        out.set("hosted.registry.volume", name, &from);
    }
    volume(&BROKER_STORAGE, reader, out);
    if let Some(found) = reader.for_cluster("openshift_hosted_router_certificate", "hosted.router.certificate", out) {
        certificate(&found.value, "hosted.router.certificate", &found, reader, out);
    }
    named_certificates(reader, out);
    identity_providers(reader, out);
}

fn add_ons(reader: &Reader, out: &mut Output) {
    let is_infra = |host: &Value| host["roles"].as_array().is_some_and(|roles| roles.contains(&json!(Role::Infra)));
    let possible = out.get("apps.domain").is_string()
        && out.get("hosts").as_array().is_some_and(|hosts| hosts.iter().any(is_infra));
    for (add_on, names, topic) in SWITCHES {
        let path = format!("hosted.{}.enabled", add_on.name());
        // OpenShift has two consoles. Either being on asks for ours.
        let switches: Vec<Found> = names.split(' ').filter_map(|name| reader.for_cluster(name, &path, out)).collect();
        match switches.iter().max_by_key(|found| found.value.as_bool()) {
            Some(found) if found.value.as_bool() == Some(true) && !possible => {
                out.leave_out(found.name, topic, Some(Concern::Feature));
            }
            Some(found) => out.set_typed(&path, found),
            None => {}
        }
    }
}

/// Returns the volume's name, if its kind is NFS.
fn volume(storage: &Storage, reader: &Reader, out: &mut Output) -> Option<(Value, Found)> {
    let mut names = storage.names.split(' ');
    let kind = reader.for_cluster(names.next()?, "nfs", out);
    let Some(kind) = kind.clone().filter(|kind| kind.value.as_text().as_deref() == Some("nfs")) else {
        storage.names.split(' ').for_each(|name| out.leave_out(name, storage.topic, None));
        out.leave_out(kind?.name, storage.topic, Some(Concern::Data));
        return None;
    };
    let path = format!("nfs.volumes.{}", out.get("nfs.volumes").as_array().map_or(0, Vec::len));
    let defaults =
        json!({ "name": storage.default_name, "size": storage.default_size, "access_modes": [storage.default_mode] });
    out.push("nfs.volumes", defaults, &kind);
    out.draft.problems.name_variable("nfs.volumes", kind.name, &kind.at);
    let is_ours = |server: &Found| {
        let mut servers = reader.members.iter().filter(|member| member.roles.contains(&Role::Nfs));
        let name = normalise(&server.value.as_text().unwrap_or_default());
        servers.any(|member| normalise(reader.inventory.host_name(member.hosts[0])) == name)
    };
    if let Some(server) = reader.for_cluster(names.next()?, &path, out).filter(|server| !is_ours(server)) {
        out.set_typed(&format!("{path}.server"), &server);
    }
    for (name, key) in names.zip(VOLUME_KEYS) {
        let path = format!("{path}.{key}");
        if let Some(found) = reader.for_cluster(name, &path, out) {
            out.set_typed(&path, &found);
        }
    }
    Some((out.slot(path.split('.'))["name"].clone(), kind))
}

fn certificate(files: &Data, path: &str, from: &Found, reader: &Reader, out: &mut Output) {
    let file = |key| Some(nearby(&files.get(key)?.as_text()?, &reader.inventory.folder).display().to_string());
    let (Some(cert), Some(key)) = (file("certfile"), file("keyfile")) else {
        return out.unusable(from, "a dictionary with `certfile` and `keyfile`");
    };
    for (name, file) in [("cert", Some(cert)), ("key", Some(key)), ("ca", file("cafile"))] {
        file.into_iter().for_each(|file| out.set(&format!("{path}.{name}"), file, from));
    }
    out.draft.problems.name_variable(path, from.name, &from.at);
}

/// The API serves one certificate of the site's, under a public name that the nodes do not dial.
fn named_certificates(reader: &Reader, out: &mut Output) {
    let Some(found) = reader.for_cluster("openshift_master_named_certificates", "api.certificate", out) else { return };
    let name = |path| out.get(path).as_str().map(normalise);
    let has_own_name = name("api.public_name").is_some() && name("api.public_name") != name("api.name");
    match found.value.as_list().as_deref() {
        Some([only]) if has_own_name => certificate(only, "api.certificate", &found, reader, out),
        _ => out.leave_out(found.name, CERTIFICATES, Some(Concern::Security)),
    }
}

fn identity_providers(reader: &Reader, out: &mut Output) {
    const NAME: &str = "openshift_master_identity_providers";
    // Other providers are not rendered: their secrets may come from variables that only Ansible is given.
    let mentions_openid = |data: &Data| data.to_json().to_string().contains("OpenIDIdentityProvider");
    let Some((host, variable)) = reader.definitions(NAME).find(|(_, variable)| !variable.value.is_empty()) else {
        return out.leave_out(NAME, LOGINS, None);
    };
    let found = mentions_openid(&variable.value).then(|| reader.for_hosts(&[host], NAME, "access", out)).flatten();
    let providers = found.as_ref().and_then(|found| found.value.as_list()).unwrap_or_default();
    let usable: Vec<Value> = providers.iter().filter_map(|provider| openid(provider, reader, out)).collect();
    if usable.is_empty() || usable.len() < providers.len() {
        out.leave_out(NAME, LOGINS, Some(Concern::Security));
    }
    if let Some(found) = found {
        usable.into_iter().for_each(|provider| out.push("access.openid", provider, &found));
    }
}

/// OpenShift 3 is given URLs and no issuer. It is taken from them only where it follows for certain.
fn openid(provider: &Data, reader: &Reader, out: &mut Output) -> Option<Value> {
    let text = |data: &Data, key| data.get(key)?.as_text();
    text(provider, "kind").filter(|kind| kind == "OpenIDIdentityProvider")?;
    let authorize = provider.get("urls").and_then(|urls| text(&urls, "authorize")).unwrap_or_default();
    let issuer = text(provider, "issuer")
        .or_else(|| Some(authorize.strip_suffix("/protocol/openid-connect/auth")?.to_owned()))?;
    let mut openid = json!({ "issuer": issuer, "client_id": text(provider, "clientID")? });
    // The claim that identifies a user, not `preferredUsername`, which users can often change.
    let claim = provider.get("claims").and_then(|claims| claims.get("id")?.as_list()?.first()?.as_text());
    if let Some(claim) = claim {
        openid["username_claim"] = claim.into();
    }
    let ca =
        reader.for_cluster("openshift_master_openid_ca_file", "access", out).and_then(|found| found.value.as_text());
    if let Some(ca) = ca {
        openid["ca"] = nearby(&ca, &reader.inventory.folder).display().to_string().into();
    }
    Some(openid)
}
