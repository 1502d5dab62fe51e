//! Everything that ops compute the desired state from.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::glance::SharedGlance;
use super::proof::ProbePods;
use super::{Inputs, Layout, Rollout};
use crate::artifacts::Artifacts;
use crate::cluster::{AddOn, Cluster, Host, VXLAN_OVERHEAD};
use crate::event::Operation;
use crate::finding::Finding;
use crate::installed::Installed;
use crate::kube::Api;
use crate::kube::http::Tls;
use crate::pki::{Ca, Credential, LEAF_LIFETIME, Leaf, Pki};
use crate::probe::{Facts, Survey};
use crate::remote::Fleet;
use crate::sync::lock;

pub struct Goal {
    pub inputs: Arc<Inputs>,
    pub fleet: Fleet,
    pub survey: Arc<Survey>,
    pub artifacts: Arc<Artifacts>,
    pub pki: Pki,
    /// The cluster as the run found it.
    pub installed: Installed,
    /// The dead workers, whose steps are passed over.
    pub left_out: BTreeSet<String>,
    pub layout: Layout,
    /// The ports that API servers may be listening on, the inventory's first.
    pub(super) master_ports: Vec<u16>,
    pub rollout: Rollout,
    /// The snapshot to restore, once it has been fetched from a host.
    pub(super) fetched_snapshot: OnceCell<tempfile::NamedTempFile>,
    pub api: Api,
    pub etcd_tls: Tls,
    /// Changing scripts refuse to run once the host's lock has another token.
    pub lock_token: String,
    /// The names and addresses of the masters and of the etcd members, sorted.
    pub masters: Vec<(String, Ipv4Addr)>,
    pub etcd: Vec<(String, Ipv4Addr)>,
    /// The name or address that nodes dial.
    pub endpoint: String,
    /// The nodes that this run acts on, sorted. Each tries its pod network against the others.
    pub ring: Vec<String>,
    pub node_count: usize,
    pub has_workers: bool,
    pub pod_mtu: u32,
    /// Whether what the inventory no longer names is deleted.
    pub prune: bool,
    /// The ids of the checks and proofs whose errors are warnings.
    pub skips: Vec<String>,
    /// Set for `status` and `gather`, which apply nothing and download nothing.
    pub only_examines: bool,
    /// Once it is cancelled, every wait ends with its next failed look.
    pub stop_waiting: CancellationToken,
    pub(super) skipped_add_ons: OnceCell<BTreeSet<AddOn>>,
    pub(super) glances: HashMap<String, SharedGlance>,
    pub(super) probe_pods: ProbePods,
    remarks: Mutex<Vec<Finding>>,
    host_index: HashMap<String, usize>,
}

impl Goal {
    pub fn new(
        inputs: Arc<Inputs>,
        fleet: Fleet,
        survey: Arc<Survey>,
        artifacts: Arc<Artifacts>,
        pki: Pki,
    ) -> Result<Self> {
        let cluster = &inputs.cluster;
        let (backup, installed) = (inputs.backup.as_ref().map(|backup| &backup.record), inputs.installed(&survey));
        let layout = Layout::decide(cluster, &survey, backup, inputs.operation.departing())?;
        let left_out = installed.dead_workers(cluster, &survey, backup);
        let fleet = fleet.without(left_out.iter().filter_map(|host| survey.get(host)?.as_ref().err()));
        let former_ports: BTreeSet<u16> = survey.values().flatten().filter_map(Facts::api_server_port).collect();
        let mut master_ports = vec![cluster.master_port()];
        master_ports.extend(former_ports.into_iter().filter(|port| *port != cluster.master_port()));
        let addressed = |hosts: Vec<&Host>| -> Result<Vec<_>> {
            hosts.into_iter().map(|host| Ok((host.name.clone(), layout.member(&host.name)?.address))).collect()
        };
        let endpoint = layout.endpoint(cluster)?.name;
        let ring: Vec<String> = cluster.nodes().into_iter().map(|node| node.name.clone()).collect();
        let smallest_mtu =
            ring.iter().filter_map(|node| Some(survey.get(node)?.as_ref().ok()?.mtu)).filter(|mtu| *mtu > 0).min();
        let etcd_client = pki.etcd.issue(&Leaf::client("installer", None), LEAF_LIFETIME)?;
        Ok(Self {
            api: Api::new(cluster, &fleet, &pki.kubernetes, master_ports.clone())?,
            etcd_tls: Tls::new(&pki.etcd.cert, Some(&etcd_client))?,
            masters: addressed(cluster.masters())?,
            etcd: addressed(cluster.etcd())?,
            has_workers: cluster.hosts.iter().any(Host::is_worker),
            pod_mtu: cluster.network.mtu.unwrap_or(smallest_mtu.unwrap_or(1500).saturating_sub(VXLAN_OVERHEAD)),
            host_index: cluster.hosts.iter().enumerate().map(|(index, host)| (host.name.clone(), index)).collect(),
            node_count: ring.len(),
            lock_token: String::new(),
            prune: false,
            skips: Vec::new(),
            only_examines: false,
            stop_waiting: CancellationToken::new(),
            skipped_add_ons: OnceCell::new(),
            glances: survey.keys().map(|host| (host.clone(), SharedGlance::default())).collect(),
            probe_pods: ProbePods::default(),
            remarks: Mutex::default(),
            rollout: Rollout::default(),
            fetched_snapshot: OnceCell::new(),
            master_ports,
            installed,
            left_out,
            endpoint,
            ring,
            layout,
            inputs,
            fleet,
            survey,
            artifacts,
            pki,
        })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.inputs.cluster
    }

    pub fn host(&self, name: &str) -> Option<&Host> {
        let departing = || self.inputs.departing.as_ref().filter(|host| host.name == name);
        self.host_index.get(name).map(|index| &self.cluster().hosts[*index]).or_else(departing)
    }

    /// `None` for a host that could not be read.
    pub(super) fn facts(&self, host: &str) -> Option<&Facts> {
        self.survey.get(host)?.as_ref().ok()
    }

    /// Whether a certificate can stay. The error says why not.
    pub(super) fn keeps(&self, held: &Credential, leaf: &Leaf, ca: &Ca) -> Result<()> {
        leaf.accepts(held, ca)?;
        if let Operation::RenewCerts { began } | Operation::Upgrade { began, .. } = self.inputs.operation {
            ensure!(held.issued_at() >= Some(began), "its renewal was asked for");
        }
        Ok(())
    }

    /// When the restore that etcd's data comes from began, or 0.
    pub(super) fn restored(&self) -> i64 {
        match self.inputs.operation {
            Operation::Restore { began, .. } => began,
            _ => self.installed.etcd.restored,
        }
    }

    /// Whether a host's etcd holds data from before a restore, and so must not be believed.
    pub(super) fn is_stale(&self, host: &str) -> bool {
        self.installed.etcd.stale.contains(host) && !matches!(self.inputs.operation, Operation::Restore { .. })
    }

    /// Keeps something that is no failure for the end of the run.
    pub(super) fn remark(&self, finding: Finding) {
        let mut remarks = lock(&self.remarks);
        if !remarks.contains(&finding) {
            remarks.push(finding);
        }
    }

    pub fn take_remarks(&self) -> Vec<Finding> {
        std::mem::take(&mut lock(&self.remarks))
    }

    pub fn endpoint_url(&self) -> String {
        format!("https://{}:{}", self.endpoint, self.cluster().api.port)
    }
}
