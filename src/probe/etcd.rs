//! A running etcd member's view of its cluster, or how fast the disk of a future one syncs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Facts;
use super::facts::Protocol;
use super::script::{Sections, variable};
use crate::cluster::{ETCD_CLIENT_PORT, paths};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub cluster_id: u64,
    pub has_leader: bool,
    /// Such as `NOSPACE`.
    pub alarms: Vec<String>,
    /// Empty where the member would not list them.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(rename = "ID")]
    pub id: u64,
    /// Empty until it has started once.
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
}

/// Small synced writes, like those of etcd's log.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncedWrites {
    pub count: u32,
    pub seconds: f64,
}

pub(super) fn script(facts: &Facts) -> String {
    if !facts.has_own_unit("etcd") {
        variable("data", paths::ETCD_DATA_DIR) + include_str!("etcd_disk.sh")
    } else if facts.network.listening(Protocol::Tcp, ETCD_CLIENT_PORT).next().is_some() {
        variable("pki", paths::PKI_DIR) + include_str!("etcd_status.sh")
    } else {
        String::new()
    }
}

pub(super) fn status(sections: &Sections) -> Option<Result<Status, String>> {
    let json = |name, pointer: &str| {
        let mut documents = sections.get(name).lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        documents.find_map(|document| document.pointer(pointer).cloned())
    };
    let said = sections.find("etcd-status")?;
    let Some(status) = json("etcd-status", "/0/Status") else {
        let reason = said.lines().rfind(|line| !line.starts_with('{') && *line != "null");
        return Some(Err(reason.unwrap_or("etcdctl got no answer").to_owned()));
    };
    let errors = status["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Some(Ok(Status {
        cluster_id: status["header"]["cluster_id"].as_u64().unwrap_or(0),
        has_leader: status["leader"].as_u64().unwrap_or(0) != 0,
        alarms: errors.filter_map(|error| Some(error.split_once("alarm:")?.1.trim().to_owned())).collect(),
        members: json("etcd-members", "/members")
            .and_then(|list| serde_json::from_value(list).ok())
            .unwrap_or_default(),
    }))
}

pub(super) fn synced_writes(sections: &Sections) -> Option<Result<SyncedWrites, String>> {
    let said = sections.find("etcd-disk")?;
    let read = || {
        let count = said.lines().find(|line| line.ends_with("records out"))?.split('+').next()?.parse().ok()?;
        let seconds = said.split_once("copied, ")?.1.split(' ').next()?.parse().ok()?;
        (!said.contains("dd: ")).then_some(SyncedWrites { count, seconds })
    };
    Some(read().ok_or_else(|| said.lines().next().unwrap_or("the writes never finished").to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::script::run_here;

    #[test]
    fn the_disk_test_leaves_its_folder_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let modified = || folder.path().metadata().unwrap().modified().unwrap();
        let before = modified();
        let data = variable("data", folder.path().join("not/yet").display());
        let output = run_here(&(data + include_str!("etcd_disk.sh")));
        assert!(synced_writes(&Sections::parse(&output)).unwrap().unwrap().count > 0, "{output}");
        assert_eq!((modified(), folder.path().read_dir().unwrap().count()), (before, 0));
    }
}
