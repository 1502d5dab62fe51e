//! The inventory that `installer init` writes.

use super::convert::inline;
use super::validate::names::{is_dns_name, normalise};
use crate::cluster::{FORMAT_VERSION, versions};
use crate::finding::{BadInput, Finding};

/// The size of the cluster to start from.
#[derive(Clone, Debug, clap::Args)]
pub struct Layout {
    /// The hosts' DNS domain
    #[arg(long, default_value = "example.com")]
    pub domain: String,
    /// Masters, each with etcd; more than one get a balancer host
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=9))]
    pub masters: u8,
    /// Other nodes; with none, pods run on the masters
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(..=5000))]
    pub nodes: u16,
    /// The user to log in as
    #[arg(long, default_value = "root")]
    pub user: String,
}

pub fn inventory(layout: &Layout) -> Result<String, BadInput> {
    let domain = normalise(&layout.domain);
    if !is_dns_name(&format!("master1.{domain}")) {
        let finding = Finding::error("inventory.usage", format!("`{domain}` is not a DNS domain"));
        return Err(finding.fix("Give one such as --domain example.com.").into());
    }
    let (version, user) = (versions::DEFAULT_KUBERNETES, inline(&layout.user.as_str().into()));
    let mut text = format!(
        r#"# Put your hosts' names below. Then `installer preflight -i FILE` finds faults without changing
# anything, and `installer apply -i FILE` installs. `installer inventory schema` describes every key.
version = {FORMAT_VERSION}

[kubernetes]
version = "{version}"

[api]
# A DNS name that leads to the balancer. Without one, nodes and users dial its address.
# name = "api.{domain}"
port = 8443

# Neither range can change later, and neither may overlap a network that the hosts reach.
[network]
pods = "10.128.0.0/14"
services = "172.30.0.0/16"

# What is left out comes from ~/.ssh/config. A user other than root needs sudo.
[ssh]
user = {user}
# key = "~/.ssh/id_ed25519"

# Roles: master, etcd, load-balancer, infra, node, nfs.
# Add `address = "192.0.2.11"` to a host that has several, or whose name is not in DNS.
"#
    );
    let balancer = (layout.masters > 1).then(|| ("lb".to_owned(), r#""load-balancer""#));
    let masters = (1..=layout.masters).map(|number| (format!("master{number}"), r#""master", "etcd""#));
    let nodes = (1..=layout.nodes).map(|number| (format!("node{number}"), r#""node""#));
    let host = |(name, roles)| format!("[[hosts]]\nname = \"{name}.{domain}\"\nroles = [{roles}]\n");
    text += &masters.chain(balancer).chain(nodes).map(host).collect::<Vec<_>>().join("\n");
    Ok(text)
}
