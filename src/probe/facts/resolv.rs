//! resolv.conf, and which one pods should get.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::cluster::{Cluster, Host};
use crate::host::Reply;

/// The host's own file, then those in which local stub resolvers keep their upstream servers.
pub(super) const CANDIDATES: &[&str] = &[
    "/etc/resolv.conf",
    "/run/systemd/resolve/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/dnsmasq/resolv.conf",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResolvConf {
    pub servers: Vec<IpAddr>,
    /// In lower case, without final dots.
    pub search: Vec<String>,
}

impl ResolvConf {
    pub fn parse(text: &str) -> Self {
        const MOST_SERVERS: usize = 3;
        let mut conf = Self::default();
        for line in text.lines() {
            let mut words = line.split(['#', ';']).next().unwrap_or_default().split_whitespace();
            match words.next() {
                Some("nameserver") => conf.servers.extend(words.next().and_then(|word| word.parse::<IpAddr>().ok())),
                Some("search" | "domain") => {
                    let domains = words.map(|word| word.trim_end_matches('.').to_lowercase());
                    conf.search = domains.filter(|domain| !domain.is_empty()).collect();
                }
                _ => {}
            }
        }
        conf.servers.truncate(MOST_SERVERS);
        conf
    }

    /// The servers that a pod can use: a loopback address there is the pod itself.
    pub fn upstream(&self) -> Vec<IpAddr> {
        self.servers.iter().copied().filter(|server| !server.is_loopback() && !server.is_unspecified()).collect()
    }
}

/// The file that the inventory gives the host's kubelet.
pub(super) fn configured<'a>(cluster: &'a Cluster, host: &'a Host) -> Option<&'a str> {
    let path = host.kubelet.get("resolvConf").or(cluster.kubernetes.kubelet.get("resolvConf"))?;
    path.as_str().filter(|path| !path.is_empty())
}

pub(super) fn for_pods(cluster: &Cluster, host: &Host, reply: &Reply) -> (String, ResolvConf) {
    let read = |path: &str| ResolvConf::parse(reply.get(&format!("resolv {path}")));
    let usable = || CANDIDATES.iter().copied().find(|path| !read(path).upstream().is_empty());
    let path = configured(cluster, host).or_else(usable).unwrap_or(CANDIDATES[0]);
    (path.to_owned(), read(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_search_line_wins_and_comments_are_none() {
        let conf =
            ResolvConf::parse("domain a.test\n#nameserver 192.0.2.9\nnameserver 192.0.2.1 # x\nsearch B.test. .\n");
        assert_eq!(conf.servers, ["192.0.2.1".parse::<IpAddr>().unwrap()]);
        assert_eq!(conf.search, ["b.test"]);
    }

    #[test]
    fn pods_get_the_file_behind_a_stub() {
        let output = "\x1eresolv /etc/resolv.conf\nnameserver 127.0.0.53\n\
                      \x1eresolv /run/systemd/resolve/resolv.conf\nnameserver 192.0.2.1\n";
        let (path, _) = for_pods(&Cluster::default(), &Host::default(), &Reply::of(output));
        assert_eq!(path, "/run/systemd/resolve/resolv.conf");
    }

    #[test]
    fn a_hosts_own_file_comes_before_the_clusters() {
        let (mut cluster, mut host) = (Cluster::default(), Host::default());
        cluster.kubernetes.kubelet.insert("resolvConf".into(), "/etc/all.conf".into());
        assert_eq!(configured(&cluster, &host), Some("/etc/all.conf"));
        host.kubelet.insert("resolvConf".into(), "/etc/own.conf".into());
        assert_eq!(configured(&cluster, &host), Some("/etc/own.conf"));
    }
}
