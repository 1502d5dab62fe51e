//! What must hold of a cluster beyond its shape. It also brings names and versions into their one spelling.

mod access;
mod add_ons;
mod api_server;
mod backups;
mod catalog;
mod certificates;
mod hosts;
mod logins;
pub(super) mod names;
mod network;
mod nfs;
mod release;
mod s3;
mod services;
mod site;
mod teams;

use serde_json::Value;

use super::draft::{Problems, child, excerpt};
use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::secret::Secret;

pub use hosts::add_balancers;

pub fn run(cluster: &mut Cluster, problems: &mut Problems) {
    if !names::is_directory_name(&cluster.name) {
        let fix = "Use up to 63 letters, digits, `-`, `_` and `.`, starting with a letter or digit.";
        problems.bad_value("name", format!("cannot be `{}`", excerpt(&cluster.name)), fix);
    }
    release::check(cluster, problems);
    if let Some(address) = cluster.api.virtual_address {
        cluster.api.name.get_or_insert_with(|| address.to_string());
    }
    hosts::check(cluster, problems);
    network::check(cluster, problems);
    catalog::check(cluster, problems);
    services::check(cluster, problems);
    add_ons::check(cluster, problems);
    certificates::check(cluster, problems);
    access::check(cluster, problems);
    logins::check(cluster, problems);
    teams::check(cluster, problems);
    api_server::check(cluster, problems);
    nfs::check(cluster, problems);
    backups::check(cluster, problems);
    site::check(cluster, problems);
    if cluster.secrets().iter().any(|secret| secret.expose() == Secret::MASK) {
        let message = format!("a password is `{}`, which is only a mask", Secret::MASK);
        let finding = Finding::warning(Id::InventoryMaskedSecret, message);
        problems.add("", finding.fix("Write the real one, or convert again with --show-secrets."));
    }
    if let Ok(settings) = serde_json::to_value(&*cluster) {
        plain_text(&settings, "", problems);
    }
}

/// Any setting may end up in a unit file or a configuration file, where a line break would start a new directive.
fn plain_text(value: &Value, path: &str, problems: &mut Problems) {
    let is_odd = |text: &str| text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| plain_text(item, &child(path, index), problems));
        }
        Value::Object(map) if !map.keys().any(|key| is_odd(key)) => {
            // A chart's values travel as JSON, and often hold whole files.
            let is_helm = map.contains_key("values_files");
            let settings = map.iter().filter(|(key, _)| !(is_helm && *key == "values"));
            settings.for_each(|(key, value)| plain_text(value, &child(path, key), problems));
        }
        Value::String(text) if !is_odd(text) => {}
        Value::String(_) | Value::Object(_) => {
            let fix = "Remove it, and save the file as UTF-8.";
            problems.bad_value(path, "holds a line break, a control character or a damaged one", fix);
        }
        _ => {}
    }
}
