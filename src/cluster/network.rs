//! The API endpoint and the cluster's address ranges.

use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const ETCD_CLIENT_PORT: u16 = 2379;
pub const ETCD_PEER_PORT: u16 = 2380;
pub const KUBELET_PORT: u16 = 10250;
pub const KUBELET_HEALTH_PORT: u16 = 10248;
pub const KUBE_PROXY_METRICS_PORT: u16 = 10249;
pub const KUBE_PROXY_HEALTH_PORT: u16 = 10256;
pub const CONTROLLER_MANAGER_PORT: u16 = 10257;
pub const SCHEDULER_PORT: u16 = 10259;
/// On each node's loopback.
pub const LOCAL_BALANCER_PORT: u16 = 6445;
pub const VXLAN_PORT: u16 = 4789;
/// Where hosts fetch binaries and images from each other. As the last node port, most networks let it through.
pub const ARTIFACT_PORT: u16 = 32767;
/// The bytes that VXLAN adds to each packet.
pub const VXLAN_OVERHEAD: u32 = 50;

/// What listens only for `network.metrics_clients`.
pub mod metrics_ports {
    pub const ETCD: u16 = 2381;
    pub const CONTAINERD: u16 = 1338;
    pub const HAPROXY: u16 = 8405;
    pub const ROUTER: u16 = 1937;
    pub const NETWORK_POLICY: u16 = 20241;
    /// It always listens, and asks for a token.
    pub const SPEAKER: u16 = 9120;
}

/// Where clients and nodes reach the API.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// The name or address that nodes connect to: the balancer's. Without a
    /// `load-balancer` host it names your own balancer.
    pub name: Option<String>,
    /// The name that users connect to, where it differs.
    pub public_name: Option<String>,
    /// The port that clients and nodes connect to.
    pub port: u16,
    /// The port that the API servers listen on. The default is `port`, or 6443 where a master is also a balancer.
    pub master_port: Option<u16>,
    /// More names and addresses for the API's certificate.
    pub extra_names: Vec<String>,
    /// A free address on the balancers' network, which keepalived moves between them. `name` leads to it.
    pub virtual_address: Option<Ipv4Addr>,
    /// Whether each node runs a balancer of its own for the API. The default is yes for several masters without
    /// `name` or a `load-balancer` host.
    pub local_balancers: Option<bool>,
    /// The certificate for `public_name`. The default is the API's own, from the cluster's CA.
    pub certificate: Option<super::Certificate>,
}

impl Default for Api {
    fn default() -> Self {
        Self {
            name: None,
            public_name: None,
            port: 8443,
            master_port: None,
            extra_names: Vec::new(),
            virtual_address: None,
            local_balancers: None,
            certificate: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// The pods' address range. It cannot change once installed.
    #[schemars(with = "String")]
    pub pods: Ipv4Net,
    /// The Services' address range. It cannot change once installed.
    #[schemars(with = "String")]
    pub services: Ipv4Net,
    /// The prefix length of each node's share of `pods`. It cannot change once installed.
    pub node_prefix: u8,
    /// The cluster's DNS domain. It cannot change once installed.
    pub domain: String,
    /// What carries traffic between pods.
    pub provider: NetworkProvider,
    /// The pods' MTU. The default is the smallest of the nodes' less VXLAN's 50 bytes.
    pub mtu: Option<u32>,
    /// Address ranges that may connect to etcd's client port besides the masters, such as `192.0.2.9/32`.
    #[schemars(with = "Vec<String>")]
    pub etcd_clients: Vec<Ipv4Net>,
    /// Address ranges that may scrape the components' metrics. For a Prometheus in the cluster, give `pods`.
    #[schemars(with = "Vec<String>")]
    pub metrics_clients: Vec<Ipv4Net>,
    /// Free addresses on the nodes' network for LoadBalancer Services, such as `192.0.2.200-192.0.2.220`.
    pub load_balancer_addresses: Vec<String>,
    /// Whether `apply` isolates every namespace from the others, and not only the teams'.
    pub isolate_namespaces: bool,
    /// Whether a host without firewalld or ufw refuses other machines on all ports but SSH's and the cluster's.
    pub firewall: bool,
    /// More ports that `firewall` leaves open, such as `9100/tcp` or `5000-5010/udp`.
    pub open_ports: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkProvider {
    /// The standard bridge plugins over kernel VXLAN.
    Vxlan,
    /// A service in the catalog brings the pod network.
    None,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            pods: Ipv4Net::new_assert(Ipv4Addr::new(10, 128, 0, 0), 14),
            services: Ipv4Net::new_assert(Ipv4Addr::new(172, 30, 0, 0), 16),
            node_prefix: 23,
            domain: "cluster.local".to_owned(),
            provider: NetworkProvider::Vxlan,
            mtu: None,
            etcd_clients: Vec::new(),
            metrics_clients: Vec::new(),
            load_balancer_addresses: Vec::new(),
            isolate_namespaces: false,
            firewall: false,
            open_ports: Vec::new(),
        }
    }
}

/// The first port, the last and the protocol of `PORT/tcp` or `FIRST-LAST/udp`.
pub fn port_range(text: &str) -> Option<(u16, u16, &str)> {
    let (ports, protocol) = text.split_once('/').filter(|(_, protocol)| ["tcp", "udp"].contains(protocol))?;
    let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
    Some((first.parse().ok()?, last.parse().ok()?, protocol)).filter(|(first, last, _)| (1..=*last).contains(first))
}

impl Network {
    pub fn load_balancer_ranges(&self) -> impl Iterator<Item = super::AddressRange> {
        self.load_balancer_addresses.iter().filter_map(|text| super::AddressRange::parse(text))
    }

    pub fn exposes_metrics(&self) -> bool {
        !self.metrics_clients.is_empty()
    }

    /// The address of the `kubernetes` Service.
    pub fn api_service_address(&self) -> Ipv4Addr {
        self.service_address(1)
    }

    /// The address of the cluster's DNS Service.
    pub fn dns_address(&self) -> Ipv4Addr {
        self.service_address(10)
    }

    /// The address of the hosted registry's Service, at which the nodes pull.
    pub fn registry_address(&self) -> Ipv4Addr {
        self.service_address(11)
    }

    fn service_address(&self, index: u32) -> Ipv4Addr {
        Ipv4Addr::from(u32::from(self.services.network()).saturating_add(index))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Apps {
    /// The domain whose wildcard record leads to the infra nodes.
    pub domain: Option<String>,
}
