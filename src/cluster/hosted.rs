//! The add-ons' settings.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::secret::Secret;

/// The add-ons. The router, and those behind it, are on where there are infra nodes and `apps.domain` is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Hosted {
    pub router: Router,
    pub registry: HostedRegistry,
    /// Headlamp, at `console.` and `apps.domain`.
    pub console: AddOnSettings,
    /// Dex, at `login.` and `apps.domain`. It is on where `access` has passwords, LDAP or GitHub.
    pub login: AddOnSettings,
    /// kube-router, which enforces NetworkPolicy. It is on with the built-in pod network.
    pub network_policy: AddOnSettings,
    /// For `kubectl top` and autoscalers. It is on unless the cluster has another.
    pub metrics_server: AddOnSettings,
    pub local_storage: LocalStorage,
    /// The StorageClass `nfs`. It is on where a host has the role `nfs`.
    pub nfs_storage: AddOnSettings,
    pub metallb: MetalLb,
}

/// Traefik, on ports 80 and 443 of every infra node.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Router {
    /// Left out, it is skipped with a warning when its image cannot be downloaded. With `true` that is an error.
    pub enabled: Option<bool>,
    /// An image that the nodes pull in place of the installer's.
    pub image: Option<String>,
    /// A wildcard certificate for `apps.domain`. The default is one from the cluster's CA.
    pub certificate: Option<Certificate>,
}

/// An image registry at `registry.` and `apps.domain`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HostedRegistry {
    /// The default is to follow the router.
    pub enabled: Option<bool>,
    /// An image that the nodes pull in place of the installer's.
    pub image: Option<String>,
    /// The name of the NFS volume that holds the images. The default is a directory on one infra node.
    pub volume: Option<String>,
    /// A bucket that holds the images, in place of a volume.
    pub s3: Option<S3>,
    /// Passwords by user name, besides the generated login `admin`. They may push to every repository.
    pub users: BTreeMap<String, Secret>,
    /// Raise it to replace the generated passwords of `admin` and of the nodes.
    pub password_generation: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct S3 {
    /// It must exist.
    pub bucket: String,
    /// The default is `us-east-1`.
    #[serde(default)]
    pub region: Option<String>,
    /// The URL of a server other than Amazon's.
    #[serde(default)]
    pub endpoint: Option<String>,
    /// A PEM file with the CA of `endpoint`, where it is not a public one.
    #[serde(default)]
    pub ca: Option<PathBuf>,
    /// Left out, the host's instance profile is used.
    #[serde(default)]
    pub access_key: Option<Secret>,
    #[serde(default)]
    pub secret_key: Option<Secret>,
    /// A directory in the bucket, such as `/registry`.
    #[serde(default)]
    pub directory: Option<String>,
    /// Whether the server encrypts what it stores.
    #[serde(default)]
    pub encrypt: bool,
}

impl S3 {
    pub fn region(&self) -> &str {
        self.region.as_deref().unwrap_or("us-east-1")
    }

    /// What the keys of its objects start with: nothing, or a directory and a slash.
    pub fn prefix(&self) -> String {
        self.directory
            .iter()
            .flat_map(|it| it.split('/'))
            .filter(|it| !it.is_empty())
            .map(|it| format!("{it}/"))
            .collect()
    }
}

/// The StorageClass `local-path`, whose volumes are directories on a pod's node.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LocalStorage {
    /// It is on unless the cluster has another class of that name.
    pub enabled: Option<bool>,
    /// An image that the nodes pull in place of the installer's.
    pub image: Option<String>,
    /// Whether it is the default class. Left out, it is unless there is another, or volumes without a class.
    pub default: Option<bool>,
    /// Where new volumes are made. The default is `/var/lib/installer-volumes`.
    pub directory: Option<String>,
}

impl LocalStorage {
    pub fn directory(&self) -> &str {
        self.directory.as_deref().unwrap_or("/var/lib/installer-volumes")
    }
}

/// MetalLB, for LoadBalancer Services. It is on where `network.load_balancer_addresses` is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MetalLb {
    /// With `false` the addresses are not served.
    pub enabled: Option<bool>,
    /// An image that the nodes pull in place of the installer's, for the controller.
    pub image: Option<String>,
    /// The same for the speakers.
    pub speaker_image: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AddOnSettings {
    /// `false` turns it off. With `true` an image that cannot be downloaded is an error.
    pub enabled: Option<bool>,
    /// An image that the nodes pull in place of the installer's.
    pub image: Option<String>,
}

/// A certificate of your own, as PEM files relative to the inventory.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Certificate {
    /// The certificate, followed by any intermediates.
    pub cert: PathBuf,
    pub key: PathBuf,
    /// Its CA, where clients' systems do not trust it already.
    #[serde(default)]
    pub ca: Option<PathBuf>,
}
