//! Each host's name, address, roles and login.

use serde_json::{Value, json};

use super::members::{Flavour, Member};
use super::table::Treatment;
use super::values::{Output, Reader};
use super::{kubespray, openshift};
use crate::finding::{Finding, Id};
use crate::inventory::ansible::jinja::library::nearby;
use crate::inventory::draft::{child, excerpt};
use crate::inventory::validate::names::normalise;

pub fn translate(reader: &Reader, out: &mut Output) {
    let rows = reader.flavour.rows().filter_map(|row| match row.treatment {
        Treatment::Sets(path) => Some((row.names, path.strip_prefix("hosts.")?)),
        _ => None,
    });
    let rows: Vec<_> = rows.collect();
    *out.slot(["hosts"]) = vec![json!({}); reader.members.len()].into();
    let jump = (reader.flavour == Flavour::Kubespray).then(|| kubespray::bastion(reader, out)).flatten();
    for (index, member) in reader.members.iter().enumerate() {
        let path = child("hosts", index);
        out.draft.problems.origins.insert(&path, reader.inventory.hosts[member.hosts[0]].at.clone());
        for (names, key) in &rows {
            let path = child(&path, key);
            if let Some(found) = reader.for_hosts(&member.hosts, names, &path, out) {
                out.set_typed(&path, &found);
            }
        }
        if reader.flavour == Flavour::OpenShift {
            openshift::labels(reader, member, &path, out);
        }
        out.slot(path.split('.'))["roles"] = json!(member.roles);
        name_and_target(reader, member, out.slot(path.split('.')));
        login(reader, member, &path, out);
        if let Some(jump) = &jump {
            out.push(&child(&path, "ssh.args"), "-J", jump);
            out.push(&child(&path, "ssh.args"), jump.text(), jump);
        }
    }
    // What all hosts' logins agree on becomes the cluster's.
    *out.slot(["ssh"]) = json!({});
    out.share(&Vec::from_iter(0..reader.members.len()), "ssh", &["host", "local"], "ssh");
}

/// Ansible connects to the inventory's name, whatever name and address the host has in the cluster.
fn name_and_target(reader: &Reader, member: &Member, host: &mut Value) {
    let listed = normalise(reader.inventory.host_name(member.hosts[0]));
    if host["name"].is_null() {
        host["name"] = listed.replace('_', "-").into();
    }
    let usual = host["address"].as_str().or(host["name"].as_str()).map(normalise);
    let target = host["ssh"]["host"].as_str().map_or(listed, normalise);
    if usual.as_ref() != Some(&target) {
        host["ssh"]["host"] = target.into();
    } else if let Some(ssh) = host.get_mut("ssh").and_then(Value::as_object_mut) {
        ssh.shift_remove("host");
    }
    if let Some(key) = host.pointer_mut("/ssh/key") {
        *key = nearby(key.as_str().unwrap_or_default(), &reader.inventory.directory).to_string_lossy().into();
    }
}

fn login(reader: &Reader, member: &Member, path: &str, out: &mut Output) {
    let args_path = format!("{path}.ssh.args");
    let mut args = Vec::new();
    for name in ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"] {
        let Some(found) = reader.for_hosts(&member.hosts, name, &args_path, out) else { continue };
        match found.value.as_text().and_then(|text| shlex::split(&text)) {
            Some(words) => args.extend(words),
            None => out.unusable(&found, "a command line whose quotes are closed"),
        }
        out.set(&args_path, args.clone(), &found);
    }
    let local = format!("{path}.ssh.local");
    if let Some(found) = reader.for_hosts(&member.hosts, "ansible_connection", &local, out) {
        match found.text().trim_start_matches("ansible.builtin.") {
            "local" => out.set(&local, true, &found),
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" => {}
            other => {
                let message =
                    format!("`ansible_connection` is `{}`, but hosts are reached only over SSH", excerpt(other));
                out.report(Finding::error(Id::InventoryValue, message).fix("Use `ssh`."), &found.at);
            }
        }
    }
    for (name, only) in [("ansible_become_method", "sudo"), ("ansible_become_user", "root")] {
        if let Some(found) = reader.for_hosts(&member.hosts, name, &local, out)
            && found.value.as_text().is_none_or(|text| text.trim_start_matches("ansible.builtin.") != only)
        {
            let finding = Finding::warning(Id::InventoryUnsupported, format!("`{name}` is taken to be `{only}`"));
            out.report(finding.fix("Log in as root, or as a user who may use sudo."), &found.at);
        }
    }
}
