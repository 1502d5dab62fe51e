//! The JSON of `ansible-inventory --list`.

use serde_json::{Map, Value, json};

use super::builder::is_variable_name;
use super::limits;
use super::masking::Masker;
use super::model::{ALL, Inventory};
use crate::finding::Finding;
use crate::secret::Secret;

/// Ansible sets these itself, and leaves them out even where an inventory defines them.
const RESERVED: &[&str] = &[
    "ansible_config_file",
    "ansible_facts",
    "ansible_forks",
    "ansible_limit",
    "ansible_playbook_python",
    "ansible_verbosity",
    "ansible_version",
    "group_names",
    "groups",
    "hostvars",
    "inventory_dir",
    "inventory_file",
    "inventory_hostname",
    "inventory_hostname_short",
    "play_hosts",
    "playbook_dir",
    "role_name",
    "role_names",
    "role_path",
];

pub fn list(inventory: &Inventory, show_secrets: bool) -> Result<Value, Box<Finding>> {
    let masker = (!show_secrets).then(|| Masker::new(inventory));
    // A wrapped line turns part of a value into the name of a host or of a variable.
    let host_name = |host: usize| match inventory.host_name(host).split_once('=') {
        Some((name, _)) if !show_secrets => format!("{name}={}", Secret::MASK),
        _ => inventory.host_name(host).to_owned(),
    };
    let mut listing = json!({});
    for (index, (name, group)) in inventory.groups.iter().enumerate() {
        if !group.children.is_empty() {
            listing[name]["children"] = group.children.iter().map(|child| inventory.group_name(*child)).collect();
        }
        if !group.hosts.is_empty() && index != ALL {
            listing[name]["hosts"] = group.hosts.iter().map(|host| host_name(*host)).collect();
        }
    }
    let (mut hostvars, mut weight) = (Map::new(), 0);
    for host in 0..inventory.hosts.len() {
        let mut variables = Map::new();
        for (name, variable) in inventory.layers(host).flatten().filter(|(name, _)| !RESERVED.contains(&name.as_str()))
        {
            weight += name.len() + variable.value.weight();
            if weight > limits::LISTING_BYTES {
                let what = format!("the listing is larger than {} MiB", limits::LISTING_BYTES >> 20);
                return Err(limits::exceeded(what, None));
            }
            match &masker {
                Some(_) if !is_variable_name(name) => variables.insert(Secret::MASK.to_owned(), Secret::MASK.into()),
                Some(masker) => variables.insert(name.clone(), masker.shown(name, variable)),
                None => variables.insert(name.clone(), variable.value.to_json()),
            };
        }
        if !variables.is_empty() {
            hostvars.insert(host_name(host), variables.into());
        }
    }
    listing["_meta"] = json!({ "profile": "inventory_legacy" });
    listing["_meta"]["hostvars"] = hostvars.into();
    listing.sort_all_objects();
    Ok(listing)
}
