//! The table of add-ons, and their settings. `CONTRIBUTING.md` shows how to add one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cluster, Host, Role};
use crate::secret::Secret;

/// HTTP, HTTPS, and on loopback the router's own health.
pub const ROUTER_PORTS: [u16; 3] = [80, 443, 1936];

/// The add-ons on the infra nodes. They are on where there are infra nodes and `apps.domain` is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hosted {
    pub router: Router,
    pub registry: HostedRegistry,
    /// Headlamp, at `console.` and `apps.domain`.
    pub console: AddOnSettings,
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
    /// Passwords by user name, besides the generated login `admin`. Every user may push.
    pub users: BTreeMap<String, Secret>,
    /// Raise it to replace the generated passwords of `admin` and of the nodes.
    pub password_generation: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AddOnSettings {
    /// The default is to follow the router, for an add-on that is behind it.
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

/// Its objects are those of `templates/manifests/NAME.yaml`, in the namespace `installer-NAME`.
#[derive(Clone, Copy, Debug)]
pub struct AddOn {
    /// Also its table below `hosted`, its condition in playbooks, and the name of its workload and of its image.
    pub name: &'static str,
    /// With its digest after the tag, where one is known.
    pub image: &'static str,
    /// `deployments` or `daemonsets`.
    pub workload: &'static str,
    pub reached: Reached,
    /// `enabled` and `image` of the inventory.
    settings: fn(&Hosted) -> (Option<bool>, &Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reached {
    /// At `LABEL.` and `apps.domain`. It is on by default where the router is.
    ThroughRouter { title: &'static str, label: &'static str },
    /// It is on where the inventory says so, and works once the API answers a request for this path.
    InCluster { proof: &'static str },
}

impl AddOn {
    pub const ROUTER: Self = Self {
        name: "router",
        image: "docker.io/library/traefik:v3.7.15@sha256:0f6150202bc1fed72a7bd2107460eaa510e5b8a905f3fdb5b84f2c8619c33368",
        workload: "daemonsets",
        reached: Reached::ThroughRouter { title: "Apps", label: "NAME" },
        settings: |hosted| (hosted.router.enabled, &hosted.router.image),
    };
    pub const REGISTRY: Self = Self {
        name: "registry",
        image: "docker.io/library/registry:3.1.2@sha256:82f6ff4a7f982960c8aa51617fea3aabc485df6e55cce80d22deb1de36f1bc3c",
        workload: "deployments",
        reached: Reached::ThroughRouter { title: "Registry", label: "registry" },
        settings: |hosted| (hosted.registry.enabled, &hosted.registry.image),
    };
    pub const CONSOLE: Self = Self {
        name: "console",
        image: "ghcr.io/headlamp-k8s/headlamp:v0.45.0@sha256:db3f0e0fc58d358d41daa3fe7fc852437552c7ee873c3645470f7b86a8e0db49",
        workload: "deployments",
        reached: Reached::ThroughRouter { title: "Console", label: "console" },
        settings: |hosted| (hosted.console.enabled, &hosted.console.image),
    };
    const TABLE: &[Self] = &[Self::ROUTER, Self::REGISTRY, Self::CONSOLE];

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::TABLE.iter().copied()
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|add_on| add_on.name == name)
    }

    pub fn namespace(self) -> String {
        format!("installer-{}", self.name)
    }

    pub fn needs_router(self) -> bool {
        matches!(self.reached, Reached::ThroughRouter { .. })
    }
}

impl PartialEq for AddOn {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Hosted {
    /// What the inventory says of it, if anything.
    pub fn enabled(&self, add_on: AddOn) -> Option<bool> {
        (add_on.settings)(self).0
    }

    pub fn own_image(&self, add_on: AddOn) -> Option<&str> {
        (add_on.settings)(self).1.as_deref()
    }
}

impl Cluster {
    /// Whether the add-on is asked for, by name or by default.
    pub fn has(&self, add_on: AddOn) -> bool {
        let can_route = || self.apps.domain.is_some() && self.hosts.iter().any(|host| host.has(Role::Infra));
        match self.hosted.enabled(add_on) {
            enabled if add_on.needs_router() => can_route() && enabled.or(self.hosted.router.enabled).unwrap_or(true),
            enabled => enabled == Some(true),
        }
    }

    /// Such as `registry.apps.example.com`.
    pub fn name_of(&self, add_on: AddOn) -> Option<String> {
        let domain = self.apps.domain.as_ref().filter(|_| add_on.needs_router() && self.has(add_on))?;
        Some(format!("{}.{domain}", add_on.name))
    }

    /// The infra nodes, or all nodes where there is none.
    pub fn add_on_nodes(&self) -> Vec<&Host> {
        Some(self.with_role(Role::Infra)).filter(|infra| !infra.is_empty()).unwrap_or_else(|| self.nodes())
    }
}
