//! What a host is like, read in one round trip.

mod certificate;
mod machine;
mod network;
mod packages;
mod resolv;
mod roles;
mod state;
mod sysctl;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::cluster::record::Record;
use crate::cluster::{AddOn, Arch, Cluster, Host, paths};
use crate::host::{Call, Fleet, Reply, setting};
use crate::remote::RemoteError;
use machine::POLICY_FEATURES;

pub use certificate::Certificate;
pub use machine::{Disk, Machine, ProxySetting};
pub use network::{Address, Network, Protocol, Route, Socket};
pub use resolv::ResolvConf;
pub use state::State;

/// Files that show what a host has been used for. `*` is the shell's.
const TRACES: &[&str] = &[
    "/etc/origin/master",
    "/etc/origin/node",
    "/etc/kubernetes/admin.conf",
    "/etc/kubernetes/kubelet.conf",
    "/etc/kubernetes/manifests/*.yaml",
    "/etc/kubernetes/pki/*ca.key",
    "/etc/kubernetes/pki/etcd/ca.key",
    paths::KEYRING_FILE,
    "/etc/rancher/k3s/k3s.yaml",
    "/etc/rancher/rke2/rke2.yaml",
    "/etc/containerd/config.toml",
    "/etc/docker/daemon.json",
    "/etc/haproxy/haproxy.cfg",
    "/etc/systemd/system/containerd.service",
    "/usr/local/bin/containerd",
    "/etc/cni/net.d/*.conf",
    "/etc/cni/net.d/*.conflist",
    "/etc/systemd/system/etcd.service",
    "/etc/systemd/system/haproxy.service.d/installer.conf",
    "/etc/systemd/system/keepalived.service.d/installer.conf",
    "/etc/systemd/system/pod-network.service",
    "/etc/systemd/system/port-filter.service",
    "/etc/systemd/system/local-balancer.service",
    "/etc/systemd/system/installer-backup.service",
    paths::FIREWALL_MARK,
    "/etc/systemd/system/kube*.service",
    "/etc/systemd/system/kubelet.service.d/*.conf",
    "/usr/lib/systemd/system/kubelet.service.d/*.conf",
    "/var/lib/kubelet/config.yaml",
    "/var/lib/kubelet/pki/*.pem",
    "/var/lib/etcd/member",
    "/var/lib/etcd/*/member",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// `ID` of os-release.
    pub os_id: String,
    pub os_family: OsFamily,
    pub arch: Option<Arch>,
    /// The address that the cluster uses: the inventory's, else the recorded one, else the best of the host's.
    pub address: Option<Ipv4Addr>,
    /// The MTU of the interface that has `address`.
    pub mtu: u32,
    pub cgroup_v2: bool,
    /// Whether root has `CAP_SYS_RESOURCE`, which lowering an OOM score or raising a limit needs.
    pub can_raise_limits: bool,
    /// The resolv.conf that is meant for pods.
    pub pod_resolv_conf: String,
    pub firewall: Firewall,
    pub selinux_enabled: bool,
    pub network_manager: bool,
    pub record: Option<Record>,
    /// Why the host's record, which exists, could not be read.
    pub unreadable_record: Option<String>,
    #[serde(default)]
    pub state: State,
    pub machine: Machine,
    pub network: Network,
    /// What the host itself resolves with.
    pub resolver: ResolvConf,
    /// What `pod_resolv_conf` holds.
    pub pod_resolver: ResolvConf,
    /// By path under the PKI directory, such as `etcd/ca.crt`.
    pub certificates: BTreeMap<String, Certificate>,
    /// The services that are running or starting, without `.service`.
    pub active_units: BTreeSet<String>,
    /// The files of Kubernetes, etcd and their relatives that exist.
    pub traces: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OsFamily {
    Debian,
    RedHat,
    #[default]
    Other,
}

/// The active firewall manager, in which the installer opens its ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Firewall {
    #[default]
    None,
    Firewalld,
    Ufw,
}

/// Every host's facts, or why they could not be read.
pub type Survey = BTreeMap<String, Result<Facts, RemoteError>>;

/// Reads every host at once.
pub async fn survey(cluster: &Cluster, fleet: &Fleet) -> Survey {
    let reads = cluster.hosts.iter().map(|host| async { (host.name.clone(), facts(cluster, fleet, host).await) });
    futures::future::join_all(reads).await.into_iter().collect()
}

/// Reads one host, in one round trip.
pub async fn facts(cluster: &Cluster, fleet: &Fleet, host: &Host) -> Result<Facts, RemoteError> {
    let is_for_policies = |feature: &str| POLICY_FEATURES.iter().any(|name| feature.starts_with(name));
    let is_needed =
        |feature: &&str| host.is_node() && (cluster.has(AddOn::NETWORK_POLICY) || !is_for_policies(feature));
    let call = Call::new("read the host's facts")
        .set("record", paths::RECORD)
        .set("etcd_record", paths::ETCD_RECORD)
        .set("state", paths::STATE_DIR)
        .set("wal", cluster.etcd_wal_dir())
        .set("pki", paths::PKI_DIR)
        .set("resolve", if host.address.is_none() { &host.name } else { "" })
        .set_list("resolv_confs", resolv::CANDIDATES.iter().copied().chain(resolv::configured(cluster, host)))
        .set_list("directories", machine::DIRECTORIES)
        .set_list("traces", TRACES)
        .set_list("features", Vec::from_iter(machine::KERNEL_FEATURES.iter().copied().filter(is_needed)))
        .set("mounts_nfs", cluster.mounts_nfs(host))
        .script(include_str!("facts.sh"));
    Ok(Facts::parse(cluster, host, &fleet.get(&host.name)?.probe(call.timeout(Duration::from_secs(30))).await?))
}

impl OsFamily {
    fn of(id: &str, like: &str) -> Self {
        let family = |name| match name {
            "debian" | "ubuntu" => Some(Self::Debian),
            "rhel" | "fedora" | "centos" => Some(Self::RedHat),
            _ => None,
        };
        [id].into_iter().chain(like.split_whitespace()).find_map(family).unwrap_or_default()
    }

    /// This family's names for packages that are given by Debian's.
    pub fn package_names(self, debian: Vec<&'static str>) -> Vec<&'static str> {
        let own = |name| match name {
            "nfs-common" | "nfs-kernel-server" if self == Self::RedHat => "nfs-utils",
            same => same,
        };
        let mut names: Vec<_> = debian.into_iter().map(own).collect();
        names.dedup();
        names
    }
}

impl Facts {
    /// Reads the script's output.
    pub fn parse(cluster: &Cluster, host: &Host, reply: &Reply) -> Self {
        const CAP_SYS_RESOURCE: u64 = 1 << 24;
        let os = |key| setting(reply.get("os"), key).unwrap_or_default();
        let record = reply.find("record").map(state::read_record);
        let unreadable_record = record.as_ref().and_then(|read| read.as_ref().err()).cloned();
        let record = record.and_then(Result::ok);
        let (machine, network) = (Machine::parse(reply), Network::parse(reply));
        let recorded = record.as_ref().and_then(|record| record.members.get(&record.host));
        let resolved: Vec<Ipv4Addr> = reply.rows("resolved").filter_map(|row| row.first()?.parse().ok()).collect();
        let address = host.address.or(recorded.map(|member| member.address)).or_else(|| network.best(&resolved));
        let active_units: BTreeSet<String> =
            reply.rows("units").filter_map(|row| Some(row.first()?.strip_suffix(".service")?.to_owned())).collect();
        let capabilities = reply.rows("status").find(|row| row.first() == Some(&"CapEff:"));
        let capabilities = capabilities.and_then(|row| u64::from_str_radix(row.get(1)?, 16).ok()).unwrap_or(0);
        let (pod_resolv_conf, pod_resolver) = resolv::for_pods(cluster, host, reply);
        let mut facts = Self {
            os_id: os("ID").to_owned(),
            os_family: OsFamily::of(os("ID"), os("ID_LIKE")),
            arch: Arch::from_machine(&machine.processor),
            address,
            mtu: address.and_then(|address| network.find(address.into())).map_or(1500, |own| own.mtu),
            cgroup_v2: reply.find("cgroup2").is_some(),
            can_raise_limits: capabilities & CAP_SYS_RESOURCE != 0,
            pod_resolv_conf,
            firewall: match setting(reply.get("ufw"), "ENABLED") {
                _ if active_units.contains("firewalld") => Firewall::Firewalld,
                Some("yes") => Firewall::Ufw,
                _ => Firewall::None,
            },
            selinux_enabled: reply.find("selinux").is_some(),
            network_manager: active_units.contains("NetworkManager"),
            record,
            unreadable_record,
            state: State::parse(reply),
            machine,
            network,
            resolver: ResolvConf::parse(reply.get("resolv /etc/resolv.conf")),
            pod_resolver,
            certificates: reply.each("certificate").map(|(path, pem)| (path.into(), Certificate::parse(pem))).collect(),
            active_units,
            traces: reply.get("traces").lines().map(str::to_owned).collect(),
        };
        facts.migrate_record(host, reply);
        facts
    }

    /// Whether the installer has begun its work on this host.
    pub fn is_managed(&self) -> bool {
        self.record.is_some() || self.unreadable_record.is_some()
    }

    /// Whether the installer has written this unit, or its drop-in for a package's, whether or not it runs.
    pub fn has_own_unit(&self, unit: &str) -> bool {
        let exists = |ending| self.traces.contains(&format!("/etc/systemd/system/{unit}.service{ending}"));
        self.is_managed() && (exists("") || exists(".d/installer.conf"))
    }
}
