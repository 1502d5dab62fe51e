//! The add-ons on the infra nodes: the router, the registry and the console.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cluster, Role};
use crate::secret::Secret;

/// HTTP, HTTPS, and on loopback the router's own health.
pub const ROUTER_PORTS: [u16; 3] = [80, 443, 1936];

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
    /// Raise it to replace the generated passwords of `admin` and of the nodes.
    pub password_generation: u32,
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
}
