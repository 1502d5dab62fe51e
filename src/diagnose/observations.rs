//! What only a live look can tell. A bundle stores it as its manifest, so that it is diagnosed alike offline.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::event::{Concern, Failure, StepId};
use crate::finding::Finding;

pub const FILE: &str = "manifest.json";
pub const FORMAT: &str = "installer-evidence";
pub const VERSION: u32 = 2;

/// What a probe met. The error is the probe's own words.
pub type Outcome = Result<(), String>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Observations {
    pub format: String,
    pub version: u32,
    pub cluster: String,
    /// Seconds since 1970, by the operator's clock.
    pub time: i64,
    pub failures: Vec<FailedStep>,
    /// What preflight found, skipped checks included.
    pub prior: Vec<Finding>,
    /// What its checks say now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<Finding>,
    /// The Secrets that Ingresses name and that do not exist, as `namespace/name`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub absent_secrets: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<Drift>,
    /// What was not collected, or not whole, and why.
    pub left_out: Vec<String>,
    /// The kinds of which every object was collected, so that one's absence means something.
    pub listed: Vec<String>,
    pub hosts: BTreeMap<String, Host>,
    pub pods: Vec<PodView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct FailedStep {
    pub step: StepId,
    pub failure: Failure,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Version2 { step: StepId, failure: Failure },
    Version1(StepId, String),
}

impl From<Stored> for FailedStep {
    /// A bundle of version 1 has only the message, so any of its words may name what the failure concerns.
    fn from(stored: Stored) -> Self {
        let (step, message) = match stored {
            Stored::Version2 { step, failure } => return Self { step, failure },
            Stored::Version1(step, message) => (step, message),
        };
        let text = format!("{step} {message}");
        let words = text.split(|c: char| !c.is_alphanumeric() && !"-._".contains(c));
        let names = words.map(|word| word.trim_end_matches('.').trim_end_matches(".service").to_owned());
        let kinds = [Concern::Host, Concern::Unit, Concern::Namespace, Concern::Object];
        let named = names.flat_map(|name| kinds.map(|kind| kind(name.clone())));
        let needs_api = ["API server", "readyz", "etcd"].iter().any(|word| message.contains(word));
        Self { step, failure: Failure::new(&message).about(named).about(needs_api.then_some(Concern::ControlPlane)) }
    }
}

/// What `apply` would change in one step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Drift {
    pub step: StepId,
    pub changes: Vec<String>,
}

impl Drift {
    /// Most drift is an edit of the inventory that is not applied yet, and breaks nothing.
    pub(super) fn could_fail(&self, FailedStep { step, failure }: &FailedStep) -> bool {
        const OF_THE_NETWORK: [&str; 2] = ["network-state", "kernel"];
        const ACROSS_IT: [&str; 7] =
            ["pod-to-pod", "service", "dns", "outside-dns", "egress", "router", "registry-pull"];
        let is_changed = |concern: &Concern| matches!(concern, Concern::Object(name) if self.changes.iter().any(|it| it.ends_with(&format!("/{name}"))));
        self.step == *step
            || failure.concerns.iter().any(is_changed)
            || (OF_THE_NETWORK.contains(&self.step.name())
                && step.phase() == "verify"
                && ACROSS_IT.contains(&step.name()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub address: Option<Ipv4Addr>,
    pub is_balancer: bool,
    pub is_etcd: bool,
    /// When the restore that its etcd data comes from began, or 0.
    pub restored: i64,
    /// Why it could not be read.
    pub unreachable: Option<Finding>,
    /// Seconds since 1970, by its own clock.
    pub time: Option<i64>,
    pub units: Vec<Unit>,
    /// Lines of `ss`.
    pub listeners: Vec<String>,
    /// The programs that hold the most memory, each with how much.
    pub largest_programs: Vec<String>,
    /// Its own API server's `/readyz`.
    pub api_server: Option<Outcome>,
    pub endpoint: Option<Endpoint>,
    pub etcd: Option<Etcd>,
    /// HAProxy's servers that are down, each with its last check.
    pub backends_down: BTreeMap<String, String>,
    pub certificates: Vec<Certificate>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Unit {
    pub name: String,
    pub enabled: bool,
    pub active: String,
    pub sub: String,
    pub result: String,
    pub exit_status: i32,
    pub restarts: u32,
    pub seconds_in_state: u64,
}

/// The API endpoint as one node sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub name: String,
    pub port: u16,
    pub addresses: Vec<Ipv4Addr>,
    pub connects: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Etcd {
    /// In hexadecimal, as etcd logs it.
    pub cluster_id: Option<String>,
    pub health: Outcome,
    pub alarms: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Certificate {
    pub path: String,
    pub subject: String,
    pub issuer: String,
    pub is_ca: bool,
    /// Its file has a second certificate, as a CA's has during a rotation.
    #[serde(default)]
    pub has_second: bool,
    pub names: Vec<String>,
    pub not_before: i64,
    pub not_after: i64,
    pub sha256: String,
    /// Whether one of the host's CAs signed it, where the host has a CA with its issuer's name.
    pub verifies: Option<bool>,
}

/// The network as seen from inside one failing pod.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PodView {
    pub namespace: String,
    pub pod: String,
    pub node: String,
    pub search: Vec<String>,
    pub ndots: u32,
    /// Whether its name server knows the `kubernetes` Service. A pod that does not use the cluster's has none.
    pub cluster_dns: Option<bool>,
    /// The search domains under which a made-up name resolves, and to what.
    pub wildcards: BTreeMap<String, Vec<Ipv4Addr>>,
    pub members: Vec<MemberView>,
}

/// One etcd member, from the pod and from the pod's node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberView {
    pub name: String,
    pub address: Ipv4Addr,
    pub resolves_to: Vec<Ipv4Addr>,
    pub from_pod: Outcome,
    pub from_node: Outcome,
}
