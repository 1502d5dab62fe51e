//! A TOML inventory in the form of `ansible-inventory --list`.

use serde_json::{Value, json};

use super::convert::says_nothing;
use crate::cluster::{Cluster, Role};
use crate::secret::Secret;

/// The groups are openshift-ansible's.
pub fn listing(cluster: &Cluster, show_secrets: bool) -> Value {
    let groups = [
        ("etcd", cluster.etcd()),
        ("lb", cluster.balancers()),
        ("masters", cluster.masters()),
        ("infra", cluster.with_role(Role::Infra)),
        ("nfs", cluster.with_role(Role::Nfs)),
        ("nodes", cluster.nodes()),
    ];
    let mut listing = json!({ "_meta": { "hostvars": {} } });
    let mut children = vec!["ungrouped"];
    for (group, hosts) in groups.iter().filter(|(_, hosts)| !hosts.is_empty()) {
        listing[group] = json!({ "hosts": hosts.iter().map(|host| &host.name).collect::<Vec<_>>() });
        children.push(group);
    }
    listing["all"] = json!({ "children": children });
    let shown = |secret: Option<Secret>| {
        secret.map(|secret| if show_secrets { secret.expose() } else { Secret::MASK }.to_owned())
    };
    for host in &cluster.hosts {
        let ssh = cluster.ssh_for(host);
        let args: Vec<String> = ssh.args.iter().map(crate::text::quote).collect();
        let mut variables = json!({
            "ansible_host": ssh.host.or(host.address.map(|address| address.to_string())),
            "ansible_port": ssh.port,
            "ansible_user": ssh.user,
            "ansible_ssh_private_key_file": ssh.key.map(|key| key.display().to_string()),
            "ansible_ssh_common_args": (!args.is_empty()).then(|| args.join(" ")),
            "ansible_password": shown(ssh.password),
            "ansible_become_password": shown(ssh.sudo_password),
        });
        variables.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !value.is_null()));
        if !says_nothing(&variables) {
            listing["_meta"]["hostvars"][&host.name] = variables;
        }
    }
    listing.sort_all_objects();
    listing
}
