//! Settings of Kubernetes' own components.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Command-line flags by name, without the leading dashes.
pub type Flags = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kubernetes {
    /// The release to install, such as `1.34.3`. A minor version alone means its tested release.
    pub version: String,
    /// Flags for kube-apiserver, without dashes. They replace the installer's.
    pub api_server_flags: Flags,
    /// Flags for kube-controller-manager.
    pub controller_manager_flags: Flags,
    /// Flags for kube-scheduler.
    pub scheduler_flags: Flags,
    /// Flags for etcd.
    pub etcd_flags: Flags,
    /// Fields of KubeletConfiguration, laid over the installer's.
    pub kubelet: Map<String, Value>,
    /// Fields of KubeProxyConfiguration, laid over the installer's.
    pub kube_proxy: Map<String, Value>,
}

impl Default for Kubernetes {
    fn default() -> Self {
        Self {
            version: super::versions::DEFAULT_KUBERNETES.to_owned(),
            api_server_flags: Flags::new(),
            controller_manager_flags: Flags::new(),
            scheduler_flags: Flags::new(),
            etcd_flags: Flags::new(),
            kubelet: Map::new(),
            kube_proxy: Map::new(),
        }
    }
}

/// Lays the user's fields over ours, table by table.
pub fn overlay(mut ours: Value, theirs: &Map<String, Value>) -> Value {
    for (key, value) in theirs {
        ours[key] = match value {
            Value::Object(below) if ours[key].is_object() => overlay(ours[key].take(), below),
            _ => value.clone(),
        };
    }
    ours
}
