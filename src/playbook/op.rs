//! The kinds of desired state that a playbook can name.

use serde::Deserialize;

use super::{FileSpec, Proof};
use crate::event::Change;
use crate::text::list;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum OpSpec {
    /// Work that the engine does itself before any other step.
    Preamble(Preamble),
    /// Artifacts pushed into a directory.
    Binaries {
        names: Vec<String>,
        dir: String,
    },
    /// Artifacts loaded into the container runtime.
    Images(Vec<String>),
    Files(Vec<FileSpec>),
    /// A template with the bash functions `observe` and `apply`.
    Script(String),
    Service(ServiceSpec),
    /// The running timer of a unit.
    Timer(String),
    /// A backup with the present settings and keys, which shows that the scheduled ones can be made.
    FirstBackup {},
    /// A service that is also a member of the etcd cluster.
    EtcdMember(ServiceSpec),
    /// The host's record of etcd's cluster id and members.
    EtcdRecord {},
    /// Clears etcd's NOSPACE alarm, once there is room.
    EtcdSpace {},
    /// The port that the Service `default/kubernetes` leads to.
    ApiService {},
    /// Moves an installed CoreDNS from port 1053 to 53, given its template.
    DnsPort(String),
    /// Takes from a host what the inventory no longer gives it.
    Retire(Retiring),
    /// Another op, but only on a member that is giving up etcd and has no other reason for its port filter.
    IfLeavingEtcd(Box<Self>),
    /// A template of Kubernetes objects.
    Objects(String),
    /// The step's catalog service.
    CatalogService {},
    /// By its name in the table of add-ons.
    AddOn(String),
    /// Exemptions for what ran before the admission rules did.
    ExistingWorkloads {},
    AdmissionPolicies {},
    RoleBindings {},
    /// Their namespaces and limits, and the isolation of namespaces.
    Teams {},
    Volumes {},
    Olm {},
    /// What the cluster has and the inventory no longer names.
    Prune {},
    Firewall {},
    /// Removes everything in the host's ledger.
    Reset {},
    /// The labels, taints and pod range of the host's Node.
    Node {},
    /// The built-in pod network's devices, routes and rules, as the node's kernel has them.
    PodNetwork {},
    /// Changes nothing, and waits until something is so.
    Prove(Proof),
    /// An etcd snapshot, for an upgrade or a backup.
    Snapshot {},
    Drain {},
    Uncordon {},
    Leave(Departure),
    Restore(Restoring),
    Maintain(Maintaining),
    Rotate(Rotating),
}

/// A part of one host's maintenance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Maintaining {
    /// Gives the host the command.
    Prepare,
    /// Waits until the cluster can do without the host.
    Peers,
    HandOver,
    Run,
    Reboot,
    Healthy,
}

/// What a change of keys takes besides the hosts' files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rotating {
    /// Rewrites the Secrets that have an old key.
    Secrets,
    /// The same, just before that key is dropped.
    SecretsReadable,
    CaConfigMaps,
    TokenSecrets,
    /// The CA and the tokens that a node's pods have mounted.
    PodVolumes,
    ApiClients,
    EtcdClients,
}

/// A part of removing a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Departure {
    Drain,
    Etcd,
    Clean,
    Node,
}

/// A part of restoring a backup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Restoring {
    Stop,
    Data,
    /// Tells members that were left out that their data is stale.
    Mark,
    /// Deletes the Nodes that were removed after the backup.
    Nodes,
}

/// When a host gives something up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Retiring {
    /// Before anything else: stale etcd data, and a Node that ends or gets another name.
    First,
    /// Once its successors serve: every other role.
    Last,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preamble {
    Facts,
    Checks,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceSpec {
    pub unit: String,
    /// Files whose change calls for a restart. Those that do not exist count too.
    pub inputs: Vec<String>,
    /// Reload instead of restarting.
    #[serde(default)]
    pub reload: bool,
    /// What shows that it is up. Without one, the unit need only be active.
    pub ready: Option<Proof>,
    /// With `roll`: what must still hold after a restart with new settings, if it held before.
    pub gate: Option<Proof>,
}

impl ServiceSpec {
    pub fn restart_verb(&self) -> &'static str {
        if self.reload { "reload" } else { "restart" }
    }

    /// The restart that edited inputs call for.
    pub fn restart_for(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Change {
        // Two CAs have files of one name.
        let name = |path: &str| path.split_once("/pki/").or(path.rsplit_once('/')).unwrap_or(("", path)).1.to_owned();
        let names = paths.into_iter().map(|path| name(path.as_ref()));
        let summary = format!("{} {} for {}", self.restart_verb(), self.unit, list(names, 3));
        Change { disruptive: true, ..Change::new(summary) }
    }
}

impl OpSpec {
    /// What it does, in a few words.
    pub fn summary(&self) -> String {
        match self {
            Self::Preamble(Preamble::Facts) => "read the host's facts".to_owned(),
            Self::Preamble(Preamble::Checks) => "run the checks".to_owned(),
            Self::Binaries { names, .. } => format!("push {}", names.join(", ")),
            Self::Images(names) => format!("load the images {}", names.join(", ")),
            Self::Files(_) => "write files".to_owned(),
            Self::Script(template) => format!("run {template}"),
            Self::Service(service) | Self::EtcdMember(service) => format!("run {}.service", service.unit),
            Self::EtcdRecord {} => "record etcd's cluster id and members".to_owned(),
            Self::EtcdSpace {} => "clear a NOSPACE alarm".to_owned(),
            Self::ApiService {} => "point default/kubernetes at the API servers' port".to_owned(),
            Self::DnsPort(_) => "move CoreDNS to port 53, if it is on 1053".to_owned(),
            Self::Retire(Retiring::First) => {
                "set stale etcd data aside, or delete a Node that is removed or renamed".to_owned()
            }
            Self::IfLeavingEtcd(op) => format!("{}, if the host is leaving etcd", op.summary()),
            Self::Retire(Retiring::Last) => "remove former roles".to_owned(),
            Self::Restore(Restoring::Mark) => "mark older data as stale".to_owned(),
            Self::Restore(Restoring::Nodes) => "delete the Nodes that have left".to_owned(),
            Self::Objects(template) => format!("apply {template}"),
            Self::CatalogService {} | Self::AddOn(_) => "install it and wait for it".to_owned(),
            Self::ExistingWorkloads {} => "exempt the workloads that Pod Security would stop".to_owned(),
            Self::AdmissionPolicies {} => "create the admission policies".to_owned(),
            Self::RoleBindings {} => "bind users to roles".to_owned(),
            Self::Teams {} => "set up the teams' namespaces".to_owned(),
            Self::Volumes {} => "create the PersistentVolumes".to_owned(),
            Self::Olm {} => "install OLM and the catalog sources".to_owned(),
            Self::Prune {} => "find what the inventory no longer names".to_owned(),
            Self::Firewall {} => "open the cluster's ports".to_owned(),
            Self::Reset {} => "remove what was installed".to_owned(),
            Self::Node {} => "set labels and taints".to_owned(),
            Self::PodNetwork {} => "repair the pod network's devices, routes and rules".to_owned(),
            Self::Snapshot {} => "save an etcd snapshot".to_owned(),
            Self::Drain {} | Self::Leave(Departure::Drain) => "drain the node".to_owned(),
            Self::Uncordon {} => "uncordon the node".to_owned(),
            Self::Leave(Departure::Etcd) => "take the member out of etcd".to_owned(),
            Self::Leave(Departure::Clean) => "clean the host".to_owned(),
            Self::Leave(Departure::Node) => "delete the Node".to_owned(),
            Self::Restore(Restoring::Stop) => "stop the control plane".to_owned(),
            Self::Restore(Restoring::Data) => "restore etcd's data".to_owned(),
            Self::Timer(unit) => format!("run {unit}.timer"),
            Self::FirstBackup {} => "try the backups' destination".to_owned(),
            Self::Maintain(part) => format!("maintain the host: {part:?}"),
            Self::Rotate(part) => format!("follow the new keys: {part:?}"),
            Self::Prove(proof) => format!("wait for {}", proof.subject()),
        }
    }

    pub fn templates(&self) -> Vec<&str> {
        match self {
            Self::Script(template) | Self::Objects(template) | Self::DnsPort(template) => vec![template],
            Self::IfLeavingEtcd(op) => op.templates(),
            Self::Files(files) => files
                .iter()
                .filter_map(|file| match file {
                    FileSpec::Template { template, .. } => Some(template.as_str()),
                    _ => None,
                })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it acts on one host, and not on the cluster as a whole.
    pub fn needs_host(&self) -> bool {
        match self {
            Self::Prove(proof) => proof.needs_host(),
            Self::Preamble(_) | Self::Objects(_) | Self::CatalogService {} | Self::AddOn(_) | Self::Olm {} => false,
            Self::ExistingWorkloads {} | Self::AdmissionPolicies {} | Self::RoleBindings {} | Self::Volumes {} => false,
            Self::Teams {} | Self::Snapshot {} | Self::Leave(_) | Self::EtcdSpace {} | Self::ApiService {} => false,
            Self::Rotate(part) => *part == Rotating::PodVolumes,
            Self::Restore(Restoring::Mark | Restoring::Nodes) | Self::Prune {} | Self::DnsPort(_) => false,
            _ => true,
        }
    }

    /// Whether it cannot be observed while the API is down.
    pub fn needs_api(&self) -> bool {
        match self {
            Self::Prove(proof) => proof.needs_api(),
            other => matches!(other, Self::Node {} | Self::EtcdRecord {}) || !other.needs_host(),
        }
    }
}
