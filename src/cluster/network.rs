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
pub const VXLAN_PORT: u16 = 4789;
/// The bytes that VXLAN adds to each packet.
pub const VXLAN_OVERHEAD: u32 = 50;

/// Where clients and nodes reach the API.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// The name or address that nodes connect to: the balancer's. Several masters without a
    /// `load-balancer` host need it, and it then names your own balancer.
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkProvider {
    /// The standard bridge plugins over kernel VXLAN, without NetworkPolicy.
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
        }
    }
}

impl Network {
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
