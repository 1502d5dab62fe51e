//! What the installer has left on a host: its records, and the traces of what has run there.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cluster::record::{self, EtcdRecord, Record};
use crate::digest::sha256_hex;
use crate::host::Reply;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// A digest of the machine id and the firmware's UUID. Cloned machines can share it.
    pub machine: String,
    /// The services that the installer has ever started.
    pub started: BTreeSet<String>,
    /// Whether etcd's write-ahead log is there. Without one, etcd takes its data directory for empty.
    pub has_etcd_data: bool,
    /// Whether the host has seen etcd with a quorum.
    pub knows_etcd: bool,
    pub etcd: Option<EtcdRecord>,
    /// When the latest restore that its etcd data comes from began, or 0.
    pub restored: i64,
    /// When the latest restore that stopped its control plane began, or 0.
    #[serde(default)]
    pub stopped: i64,
    /// The endpoint's ports that its kubelet and kube-proxy connect to.
    #[serde(default)]
    pub endpoint_ports: BTreeSet<u16>,
}

impl State {
    pub(super) fn parse(reply: &Reply) -> Self {
        let files = || reply.get("state").lines();
        let etcd = reply.find("etcd-record");
        let latest = |stamp| files().filter_map(|file| file.strip_prefix(stamp)?.parse().ok()).max().unwrap_or(0);
        Self {
            machine: sha256_hex(reply.get("machine")),
            started: files().filter_map(|file| file.strip_prefix("services/")).map(str::to_owned).collect(),
            has_etcd_data: reply.find("etcd-data").is_some(),
            knows_etcd: etcd.is_some() || files().any(|file| file == "etcd-served"),
            etcd: etcd.and_then(|text| serde_json::from_str(text).ok()),
            restored: latest("restored-"),
            stopped: latest("stopped-"),
            endpoint_ports: ["kubelet", "kube-proxy"].iter().filter_map(|it| Some(server(reply, it)?.1)).collect(),
        }
    }

    /// When the latest restore that the host has taken part in, or joined after, began.
    pub fn generation(&self) -> i64 {
        self.restored.max(self.etcd.as_ref().map_or(0, |record| record.restored))
    }
}

/// The name and port in one of the host's kubeconfigs.
pub(super) fn server(reply: &Reply, kubeconfig: &str) -> Option<(String, u16)> {
    let (name, port) = reply.get(&format!("server {kubeconfig}")).rsplit_once(':')?;
    Some((name.to_owned(), port.parse().ok()?))
}

pub(super) fn read_record(text: &str) -> Result<Record, String> {
    let record: Record = serde_json::from_str(text).map_err(|error| error.to_string())?;
    match record.version {
        1..=record::VERSION => Ok(record),
        other => Err(format!("it has format {other}, and this installer reads up to {}", record::VERSION)),
    }
}
