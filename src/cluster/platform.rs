//! What makes the cluster a platform: its router, registry and console, its users and its NFS volumes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cluster, Host, Role};
use crate::secret::Secret;

/// HTTP, HTTPS, and on loopback the router's own health.
pub const ROUTER_PORTS: [u16; 3] = [80, 443, 1936];
pub const NFS_PORT: u16 = 2049;

/// The add-ons on the infra nodes. They are on where there are infra nodes and `apps.domain` is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hosted {
    pub router: Router,
    pub registry: HostedRegistry,
    pub console: Console,
}

/// Traefik, on ports 80 and 443 of every infra node.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Router {
    /// Left out, it is skipped with a warning when its image cannot be had. With `true` that is an error.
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
    /// The name of the NFS volume that holds the images. The default is a folder on one infra node.
    pub volume: Option<String>,
    /// Passwords by user name, besides the generated login `admin`. Every user may push.
    pub users: BTreeMap<String, Secret>,
}

/// Headlamp, at `console.` and `apps.domain`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Console {
    /// The default is to follow the router.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AddOn {
    Router,
    Registry,
    Console,
}

impl AddOn {
    pub const ALL: [Self; 3] = [Self::Router, Self::Registry, Self::Console];

    /// Its table below `hosted`, and the name of its image among the artifacts.
    pub fn name(self) -> &'static str {
        match self {
            Self::Router => "router",
            Self::Registry => "registry",
            Self::Console => "console",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|add_on| add_on.name() == name)
    }
}

impl Hosted {
    /// What the inventory says of it, if anything.
    pub fn enabled(&self, add_on: AddOn) -> Option<bool> {
        match add_on {
            AddOn::Router => self.router.enabled,
            AddOn::Registry => self.registry.enabled,
            AddOn::Console => self.console.enabled,
        }
    }

    pub fn own_image(&self, add_on: AddOn) -> Option<&str> {
        match add_on {
            AddOn::Router => self.router.image.as_deref(),
            AddOn::Registry => self.registry.image.as_deref(),
            AddOn::Console => self.console.image.as_deref(),
        }
    }
}

/// Who may log in, and what they may do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    /// Taking a user or a binding out revokes it at the next `apply`.
    pub bindings: Vec<Binding>,
    pub openid: Vec<OpenId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// A ClusterRole, such as `view`, `edit`, `admin` or `cluster-admin`.
    pub role: String,
    #[serde(default)]
    pub users: Vec<String>,
    #[serde(default)]
    pub groups: Vec<String>,
    /// The namespace in which the role holds. It is created. The default is the whole cluster.
    #[serde(default)]
    pub namespace: Option<String>,
}

/// An OpenID Connect provider whose ID tokens the API accepts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenId {
    /// The HTTPS URL that is its tokens' `iss`.
    pub issuer: String,
    /// The audience that a token must name.
    pub client_id: String,
    /// A PEM file with the provider's CA, where the masters do not trust it already.
    #[serde(default)]
    pub ca: Option<PathBuf>,
    /// The claim that names the user. The default is `sub`.
    #[serde(default)]
    pub username_claim: Option<String>,
    /// The claim that lists the user's groups.
    #[serde(default)]
    pub groups_claim: Option<String>,
    /// What is put before its users' and groups' names. The default is `oidc:`.
    #[serde(default)]
    pub prefix: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Nfs {
    /// What serves the exports on the host with the role `nfs`.
    pub daemon: NfsDaemon,
    /// Each becomes an export and a PersistentVolume.
    pub volumes: Vec<Volume>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum NfsDaemon {
    #[default]
    Kernel,
    /// NFS-Ganesha, for a kernel without an NFS server.
    Ganesha,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Volume {
    pub name: String,
    /// The capacity that claims are matched against, such as `10Gi`. Nothing enforces it.
    pub size: String,
    /// The folder in which the export `name` is. The default is `/exports`.
    #[serde(default)]
    pub directory: Option<String>,
    /// Clients and options as in /etc/exports, such as `*(rw,root_squash)`. The default is that for the nodes alone.
    #[serde(default)]
    pub options: Option<String>,
    /// The default is `["ReadWriteMany"]`.
    #[serde(default)]
    pub access_modes: Vec<AccessMode>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// An NFS server of your own that has the export already.
    #[serde(default)]
    pub server: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AccessMode {
    ReadWriteOnce,
    ReadOnlyMany,
    ReadWriteMany,
    ReadWriteOncePod,
}

impl Volume {
    pub fn path(&self) -> String {
        format!("{}/{}", self.directory.as_deref().unwrap_or("/exports").trim_end_matches('/'), self.name)
    }

    pub fn modes(&self) -> &[AccessMode] {
        if self.access_modes.is_empty() { &[AccessMode::ReadWriteMany] } else { &self.access_modes }
    }
}

/// Each `client(option,…)` of a line of /etc/exports, or `None` where it is something else.
pub fn export_clients(options: &str) -> Option<Vec<(&str, Vec<&str>)>> {
    let plain = |text: &str, more: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    let clients = options.split_whitespace().map(|word| {
        let (client, list) = word.strip_suffix(')')?.split_once('(')?;
        let list: Vec<&str> = list.split(',').collect();
        (plain(client, "*?.-/@") && list.iter().all(|option| plain(option, "_=:-"))).then_some((client, list))
    });
    clients.collect::<Option<Vec<_>>>().filter(|clients| !clients.is_empty())
}

impl Cluster {
    /// Whether the add-on is asked for, by name or by default.
    pub fn has(&self, add_on: AddOn) -> bool {
        let possible = self.apps.domain.is_some() && self.hosts.iter().any(|host| host.has(Role::Infra));
        possible && self.hosted.enabled(add_on).or(self.hosted.router.enabled).unwrap_or(true)
    }

    /// Such as `registry.apps.example.com`.
    pub fn name_of(&self, add_on: AddOn) -> Option<String> {
        self.apps.domain.as_ref().filter(|_| self.has(add_on)).map(|domain| format!("{}.{domain}", add_on.name()))
    }

    /// The volumes that the `nfs` host exports.
    pub fn exports(&self) -> impl Iterator<Item = &Volume> {
        self.nfs.volumes.iter().filter(|volume| volume.server.is_none())
    }

    pub fn serves_nfs(&self, host: &Host) -> bool {
        host.has(Role::Nfs) && self.exports().next().is_some()
    }
}
