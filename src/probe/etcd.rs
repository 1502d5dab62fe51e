//! A running etcd member's view of its cluster, or how fast the disk of a future one syncs.

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Facts;
use super::facts::Protocol;
use crate::cluster::ETCD_CLIENT_PORT;
use crate::host::{Call, HostClient, Reply, setting};
use crate::kube::etcd::Etcd;
use crate::kube::http::Tls;
use crate::kube::{items, text_at};
use crate::pki::Credential;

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

/// The disk test, for a member that has yet to be installed.
pub(super) fn disk_test(directory: &str) -> Call {
    Call::new("time synced writes").set("data", directory).script(include_str!("etcd_disk.sh"))
}

/// `None` where no member of ours is listening.
pub(super) async fn status(host: &HostClient, facts: &Facts) -> Option<Result<Status, String>> {
    facts.network.listening(Protocol::Tcp, ETCD_CLIENT_PORT).next().filter(|_| facts.has_own_unit("etcd"))?;
    Some(ask(host).await.map_err(|error| format!("{error:#}")))
}

/// With the member's own client certificate, as preflight reads no CA's key.
async fn ask(host: &HostClient) -> anyhow::Result<Status> {
    let names = ["etcd/ca.crt", "etcd/healthcheck-client.crt", "etcd/healthcheck-client.key"];
    let mut found = host.read_pki(&names).await?;
    let [ca, cert, key] = names.map(|name| found.remove(name).with_context(|| format!("it has no {name}")));
    let client = Credential { cert: cert?.expose().to_owned(), key: key? };
    let etcd = Etcd { host, tls: &Tls::new(ca?.expose(), Some(&client))? };
    let (status, members) = tokio::join!(etcd.status(), etcd.members_known_here());
    let status = status?;
    let number = |pointer| text_at(&status, pointer).parse().unwrap_or(0);
    let errors = items(&status, "/errors").iter().filter_map(Value::as_str);
    let member = |member: crate::kube::etcd::Member| Member {
        id: member.id.parse().unwrap_or(0),
        name: member.name,
        peer_urls: member.peer_urls,
        is_learner: member.is_learner,
    };
    Ok(Status {
        cluster_id: number("/header/cluster_id"),
        has_leader: number("/leader") != 0,
        alarms: errors.filter_map(|error| Some(error.split_once("alarm:")?.1.trim().to_owned())).collect(),
        members: members.into_iter().flatten().map(member).collect(),
    })
}

pub(super) fn synced_writes(reply: &Reply) -> Option<Result<SyncedWrites, String>> {
    let said = reply.find("etcd-disk")?;
    let read = || {
        let count = setting(said, "writes")?.parse().ok()?;
        let seconds = setting(said, "seconds")?.replace(',', ".").parse().ok()?;
        (!said.contains("dd: ") && !said.contains("timeout: ")).then_some(SyncedWrites { count, seconds })
    };
    Some(read().ok_or_else(|| said.lines().next().unwrap_or("the writes never finished").to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_that_were_cut_short_count_and_those_that_failed_do_not() {
        let read = |said: &str| synced_writes(&Reply::of(&format!("\x1eetcd-disk\n{said}"))).unwrap();
        assert_eq!(read("seconds=1,503\nwrites=41\n"), Ok(SyncedWrites { count: 41, seconds: 1.503 }));
        assert_eq!(read("dd: No space left\nseconds=0.002\nwrites=0\n"), Err("dd: No space left".to_owned()));
    }

    #[test]
    fn the_disk_test_leaves_its_directory_as_it_was() {
        let directory = tempfile::tempdir().unwrap();
        let modified = || directory.path().metadata().unwrap().modified().unwrap();
        let before = modified();
        let output = disk_test(&directory.path().join("not/yet").display().to_string()).run_here();
        assert!(synced_writes(&output).unwrap().unwrap().count > 0, "{}", output.get("etcd-disk"));
        assert_eq!((modified(), directory.path().read_dir().unwrap().count()), (before, 0));
    }
}
