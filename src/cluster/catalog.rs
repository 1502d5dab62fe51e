//! The services that are installed on top of the cluster.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    pub services: Vec<Service>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// Names the service in the plan and in `needs`.
    pub name: String,
    /// The namespace for objects that name none. It is created. The default is the service's name.
    #[serde(default)]
    pub namespace: Option<String>,
    /// YAML or JSON files, or folders of them, relative to the inventory.
    #[serde(default)]
    pub manifests: Vec<PathBuf>,
    /// Services that must be ready first.
    #[serde(default)]
    pub needs: Vec<String>,
    /// Gives the namespace a Secret `etcd-client` (`ca.crt`, `tls.crt`, `tls.key`). It opens all of
    /// the cluster's etcd to the service.
    #[serde(default)]
    pub etcd_client: bool,
    /// The service is the pod network, so it is installed before the nodes are waited for.
    #[serde(default)]
    pub pod_network: bool,
    /// How many seconds it may take to become ready. The default is 600.
    #[serde(default)]
    pub timeout: Option<u64>,
}

impl Service {
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(&self.name)
    }
}
