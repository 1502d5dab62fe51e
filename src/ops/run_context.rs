//! Everything that ops compute the desired state from.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::distribution::Distribution;
use super::proof::ProbePods;
use super::topology::Topology;
use super::{Inputs, Layout, Rollout};
use crate::artifacts::Artifacts;
use crate::cluster::{Cluster, Host, LOCAL_BALANCER_PORT};
use crate::event::Operation;
use crate::finding::{Finding, Id};
use crate::host::Fleet;
use crate::installed::Installed;
use crate::kube::Api;
use crate::kube::http::Tls;
use crate::pki::{Ca, Credential, LEAF_LIFETIME, Leaf, Pki};
use crate::probe::{Facts, Survey};
use crate::sync::lock;

pub struct RunContext {
    pub inputs: Arc<Inputs>,
    pub options: RunOptions,
    pub fleet: Fleet,
    pub survey: Arc<Survey>,
    pub artifacts: Arc<Artifacts>,
    pub pki: Pki,
    /// The cluster as the run found it.
    pub installed: Installed,
    pub layout: Layout,
    pub topology: Topology,
    pub api: Api,
    pub etcd_tls: Tls,
    pub progress: RunProgress,
}

/// What the command asks of every op.
#[derive(Default)]
pub struct RunOptions {
    /// Whether what the inventory no longer names is deleted.
    pub prune: bool,
    /// The hosts that the run may change.
    pub hosts: BTreeSet<String>,
    /// The checks and proofs whose errors are warnings.
    pub skips: Vec<Id>,
    /// Set for `status` and `gather`, which apply nothing and download nothing.
    pub only_examines: bool,
    /// Once it is cancelled, every wait ends with its next failed look.
    pub stop_waiting: CancellationToken,
}

/// What steps leave for later ones.
#[derive(Default)]
pub struct RunProgress {
    pub rollout: Rollout,
    /// The snapshot to restore, once it has been fetched from a host.
    pub(super) fetched_snapshot: OnceCell<tempfile::NamedTempFile>,
    pub(super) skipped_add_ons: OnceCell<Vec<&'static str>>,
    pub(super) probe_pods: ProbePods,
    pub(super) distribution: Distribution,
    remarks: Mutex<Vec<Finding>>,
}

impl RunContext {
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
        let topology = Topology::new(cluster, &survey, &layout, installed.dead_workers(cluster, &survey, backup))?;
        let fleet = fleet.without(topology.left_out.iter().filter_map(|host| survey.get(host)?.as_ref().err()));
        let api = Api::new(cluster, &fleet, &pki.kubernetes, topology.master_ports.clone())?;
        let etcd_tls =
            Tls::new(&pki.etcd.cert, Some(&pki.etcd.issue(&Leaf::client("installer", None), LEAF_LIFETIME)?))?;
        let (options, progress) = Default::default();
        Ok(Self {
            inputs,
            options,
            fleet,
            survey,
            artifacts,
            pki,
            installed,
            layout,
            topology,
            api,
            etcd_tls,
            progress,
        })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.inputs.cluster
    }

    pub fn host(&self, name: &str) -> Option<&Host> {
        let departing = || self.inputs.departing.as_ref().filter(|host| host.name == name);
        self.topology.host_index.get(name).map(|index| &self.cluster().hosts[*index]).or_else(departing)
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
        let mut remarks = lock(&self.progress.remarks);
        if !remarks.contains(&finding) {
            remarks.push(finding);
        }
    }

    pub fn take_remarks(&self) -> Vec<Finding> {
        let remarks = std::mem::take(&mut *lock(&self.progress.remarks));
        remarks.into_iter().chain(self.progress.distribution.remark()).collect()
    }

    /// The name and port at which a node's own services reach the API.
    pub fn node_endpoint(&self) -> (&str, u16) {
        match self.cluster().has_local_balancers() {
            true => ("127.0.0.1", LOCAL_BALANCER_PORT),
            false => (&self.topology.endpoint, self.cluster().api.port),
        }
    }

    pub fn node_endpoint_url(&self) -> String {
        let (name, port) = self.node_endpoint();
        format!("https://{name}:{port}")
    }

    pub fn endpoint_url(&self) -> String {
        format!("https://{}:{}", self.topology.endpoint, self.cluster().api.port)
    }
}
