//! The lab's DNS records, and dnsmasq's configuration for them.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::refusal::refuse;
use crate::finding::Id;
use crate::text::suggest;

/// Addresses by lower-case name. A wildcard's name starts with `*.`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Records(BTreeMap<String, Vec<IpAddr>>);

impl Records {
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Vec<IpAddr>)> {
        self.0.iter()
    }

    pub fn first(&self, name: &str) -> Option<Ipv4Addr> {
        self.0.get(&normal(name)?)?.iter().find_map(|address| match address {
            IpAddr::V4(address) => Some(*address),
            IpAddr::V6(_) => None,
        })
    }

    /// Leaves out what is no DNS name, such as an address.
    pub fn add_missing(&mut self, name: &str, address: Ipv4Addr) {
        if let Some(name) = normal(name).filter(|name| name != "localhost") {
            self.0.entry(name).or_insert_with(|| vec![address.into()]);
        }
    }

    pub fn set(&mut self, name: &str, addresses: &[IpAddr]) -> Result<()> {
        let name = normal(name).ok_or_else(|| {
            let fix = "Give a name such as api.lab.test, or a wildcard such as '*.apps.lab.test'.";
            refuse(Id::LabDns, format!("`{name}` is not a DNS name."), fix)
        })?;
        self.0.insert(name, addresses.to_vec());
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        if normal(name).and_then(|name| self.0.remove(&name)).is_some() {
            return Ok(());
        }
        let fix = suggest(name, self.0.keys().map(String::as_str));
        Err(refuse(Id::LabDns, format!("The lab has no record `{name}`."), fix))
    }

    /// dnsmasq answers from these alone, and denies every other name.
    pub fn dnsmasq_config(&self, listen: Ipv4Addr) -> String {
        let mut config = format!("no-resolv\nno-hosts\nlocal=/#/\nbind-interfaces\nlisten-address={listen}\n");
        for (name, addresses) in &self.0 {
            if name.starts_with('*') {
                config.extend(addresses.iter().map(|address| format!("address=/{name}/{address}\n")));
                // Other record types under a wildcard are then empty, not refused.
                config += &format!("local=/{name}/\n");
            } else {
                config.extend(addresses.iter().map(|address| format!("host-record={name},{address}\n")));
            }
        }
        config
    }
}

fn normal(name: &str) -> Option<String> {
    let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..=63).contains(&label.len()) && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
    };
    let domain = name.strip_prefix("*.").unwrap_or(&name);
    let is_numeric = domain.chars().all(|c| c.is_ascii_digit() || c == '.');
    (name.len() <= 253 && !is_numeric && domain.split('.').all(is_label)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dns_names_reach_the_configuration() {
        assert_eq!(normal("API.Lab.Test.").as_deref(), Some("api.lab.test"));
        assert_eq!(normal("*.apps.test").as_deref(), Some("*.apps.test"));
        for bad in ["", "*", "a..b", "a.*.b", "10.0.0.1", "a,b", "a/b", "a\nserver=10.0.0.1"] {
            assert_eq!(normal(bad), None, "{bad:?}");
        }
    }
}
