//! The masters' record of which losses of an Ansible inventory the operator has accepted.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::cluster::paths::{RECORD, STATE_DIR};
use crate::host::Fleet;

const VERSION: u32 = 1;

pub type Keys = BTreeSet<String>;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    accepted: Keys,
}

/// What one master holds.
#[derive(Clone, Debug, PartialEq)]
enum Held {
    Unread,
    /// It belongs to no cluster yet.
    Blank,
    /// It belongs to a cluster, and has no record of losses.
    Unrecorded,
    Accepted(Keys),
}

/// What each master held at the start of a run.
pub struct AcceptedLosses(Vec<(String, Held)>);

impl AcceptedLosses {
    pub async fn read(cluster: &Cluster, fleet: &Fleet) -> Self {
        let reads = cluster.masters().into_iter().map(|host| async move {
            let read = async { fleet.get(&host.name)?.read_files(&[RECORD.to_owned(), path()]).await };
            let held = read.await.map_or(Held::Unread, |files| match files.get(&path()) {
                _ if !files.contains_key(RECORD) => Held::Blank,
                file => file.map_or(Held::Unrecorded, |file| parse(&file.text)),
            });
            (host.name.clone(), held)
        });
        Self(join_all(reads).await)
    }

    /// A cluster that was installed before consent was recorded lives with all of its inventory's losses.
    pub fn predates_the_record(&self) -> bool {
        let held = || self.0.iter().map(|(_, held)| held);
        held().any(|held| *held == Held::Unrecorded)
            && held().all(|held| matches!(held, Held::Blank | Held::Unrecorded))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(_, held)| matches!(held, Held::Accepted(keys) if keys.contains(key)))
    }

    /// Replaces the record, so that a loss which was put right and comes back is a new one. A master that belongs
    /// to no cluster gets none, as `reset` would not clear it. Returns what went wrong.
    pub async fn replace(&self, keys: &Keys, fleet: &Fleet) -> Vec<String> {
        let stale = self.0.iter().filter(|(_, held)| !matches!(held, Held::Accepted(held) if held == keys));
        let writes = stale.map(|(host, _)| async move {
            write(host, keys, fleet).await.err().map(|error| format!("{host}: {error:#}"))
        });
        join_all(writes).await.into_iter().flatten().collect()
    }
}

fn path() -> String {
    format!("{STATE_DIR}/accepted-losses.json")
}

fn parse(text: &str) -> Held {
    match serde_json::from_str(text) {
        Ok(Stored { version: VERSION, accepted }) => Held::Accepted(accepted),
        _ => Held::Unread,
    }
}

async fn write(host: &str, keys: &Keys, fleet: &Fleet) -> Result<()> {
    let text = serde_json::to_string_pretty(&Stored { version: VERSION, accepted: keys.clone() })? + "\n";
    let host = fleet.get(host)?;
    if host.exists(RECORD).await? { host.write_without_lock(&path(), &text).await } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masters<const N: usize>(held: [Held; N]) -> AcceptedLosses {
        AcceptedLosses(held.map(|held| (String::new(), held)).into())
    }

    #[test]
    fn one_masters_record_counts_for_the_cluster() {
        let masters = masters([Held::Blank, Held::Unrecorded, parse(r#"{"version": 1, "accepted": ["a:b"]}"#)]);
        assert!(masters.has("a:b") && !masters.has("a:c") && !masters.predates_the_record());
    }

    #[test]
    fn only_an_installed_cluster_that_certainly_has_no_record_predates_it() {
        assert!(masters([Held::Unrecorded, Held::Blank]).predates_the_record());
        assert!(!masters([Held::Blank]).predates_the_record());
        for unknown in ["", "{", r#"{"version": 2, "accepted": ["a:b"]}"#] {
            let masters = masters([Held::Unrecorded, parse(unknown)]);
            assert!(!masters.predates_the_record() && !masters.has("a:b"), "{unknown}");
        }
    }
}
