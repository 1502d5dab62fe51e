//! The services that are installed on top of the cluster.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Where OLM's release manifests put it. Catalog sources there serve every namespace.
pub const OLM_NAMESPACE: &str = "olm";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    pub olm: Olm,
    /// Catalogs of operators.
    pub sources: Vec<CatalogSource>,
    pub services: Vec<Service>,
}

/// The Operator Lifecycle Manager.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Olm {
    /// The default is to install it where there is a source.
    pub enabled: Option<bool>,
    /// Files to apply in place of the pinned release's `crds.yaml` and `olm.yaml`.
    pub manifests: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CatalogSource {
    pub name: String,
    /// The catalog's image, which OLM runs.
    #[serde(default)]
    pub image: Option<String>,
    /// The `host:port` of a catalog that runs already.
    #[serde(default)]
    pub address: Option<String>,
    /// The memory that its pod requests and tries to stay within, such as `512Mi`.
    #[serde(default)]
    pub memory: Option<String>,
    /// How many seconds it may take to become ready. The default is 600.
    #[serde(default)]
    pub timeout: Option<u64>,
    /// Fields of the CatalogSource's `spec`, laid over the installer's.
    #[serde(default)]
    pub spec: Map<String, Value>,
}

/// A service is `manifests`, a `helm` chart or an `operator`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// Names the service in the plan and in `needs`.
    pub name: String,
    /// The namespace for objects that name none. It is created. The default is the service's name.
    #[serde(default)]
    pub namespace: Option<String>,
    /// YAML or JSON files, or directories of them, relative to the inventory.
    #[serde(default)]
    pub manifests: Vec<PathBuf>,
    #[serde(default)]
    pub helm: Option<Helm>,
    #[serde(default)]
    pub operator: Option<Operator>,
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

/// A Helm release with the service's name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Helm {
    /// A chart's directory or archive, relative to the inventory.
    pub path: Option<PathBuf>,
    /// A chart's name in `repository`, or an `oci://` URL. A master downloads it.
    pub chart: Option<String>,
    pub repository: Option<String>,
    /// The exact version of `chart`.
    pub version: Option<String>,
    /// YAML files of values, relative to the inventory. Secrets belong here.
    pub values_files: Vec<PathBuf>,
    /// Values that are laid over those files'.
    pub values: Map<String, Value>,
}

/// A subscription to an operator.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Operator {
    /// The default is the service's name.
    pub package: Option<String>,
    /// One of `catalog.sources`. The default is the only one.
    pub source: Option<String>,
    /// The default is the package's own.
    pub channel: Option<String>,
    /// The version to start from, as the name of a ClusterServiceVersion.
    pub starting_csv: Option<String>,
    /// Its installs and upgrades wait until someone approves them.
    pub manual_approval: bool,
    /// The default is all namespaces, or its own where the operator cannot watch all.
    pub watch: Option<Watch>,
    /// OLM installs it with this ServiceAccount's rights alone. It is created where it is missing.
    pub service_account: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Watch {
    AllNamespaces,
    OwnNamespace,
}

impl Catalog {
    pub fn has_olm(&self) -> bool {
        self.olm.enabled.unwrap_or(!self.sources.is_empty())
    }

    pub fn has_charts(&self) -> bool {
        self.services.iter().any(|service| service.helm.is_some())
    }

    pub fn source_of(&self, operator: &Operator) -> Option<&CatalogSource> {
        match (&operator.source, self.sources.as_slice()) {
            (None, [only]) => Some(only),
            (name, sources) => sources.iter().find(|source| Some(&source.name) == name.as_ref()),
        }
    }

    /// The services that are operators in a namespace.
    pub fn operators_in<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = (&'a Service, &'a Operator)> {
        let here = self.services.iter().filter(move |service| service.namespace() == namespace);
        here.filter_map(|service| Some((service, service.operator.as_ref()?)))
    }
}

impl CatalogSource {
    pub fn time_allowed(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs)
    }
}

impl Service {
    pub fn time_allowed(&self) -> Duration {
        self.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs)
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(&self.name)
    }
}
