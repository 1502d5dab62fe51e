//! The masters' record of which losses of an Ansible inventory the operator has accepted.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures::future::join_all;
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::cluster::paths::{RECORD, STATE_DIR};
use crate::remote::{Fleet, Input, Script};

const FILE: &str = "accepted-losses.json";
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
            let script = format!(
                "if [[ ! -e {RECORD} ]]; then echo blank; elif [[ ! -e {STATE_DIR}/{FILE} ]]; then echo unrecorded; \
                 else cat {STATE_DIR}/{FILE}; fi"
            );
            let output = async { fleet.get(&host.name)?.run(Script::new(script)).await }.await;
            let held = output.ok().filter(|output| output.status == 0).map_or(Held::Unread, |it| parse(&it.text()));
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

fn parse(reply: &str) -> Held {
    match (reply.trim(), serde_json::from_str(reply)) {
        ("blank", _) => Held::Blank,
        ("unrecorded", _) => Held::Unrecorded,
        (_, Ok(Stored { version: VERSION, accepted })) => Held::Accepted(accepted),
        _ => Held::Unread,
    }
}

async fn write(host: &str, keys: &Keys, fleet: &Fleet) -> Result<()> {
    let text = serde_json::to_string_pretty(&Stored { version: VERSION, accepted: keys.clone() })? + "\n";
    let script = format!(
        "if [[ -e {RECORD} ]]; then cd {STATE_DIR} && cat >{FILE}.new && sync {FILE}.new && mv -f {FILE}.new {FILE}; \
         else cat >/dev/null; fi"
    );
    let output = fleet.get(host)?.run(Script::new(script).input(Input::Bytes(text.into_bytes()))).await?;
    ensure!(output.status == 0, "{}", output.stderr.trim());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masters(replies: &[&str]) -> AcceptedLosses {
        AcceptedLosses(replies.iter().map(|reply| (String::new(), parse(reply))).collect())
    }

    #[test]
    fn one_masters_record_counts_for_the_cluster() {
        let masters = masters(&["blank\n", "unrecorded\n", r#"{"version": 1, "accepted": ["a:b"]}"#]);
        assert!(masters.has("a:b") && !masters.has("a:c") && !masters.predates_the_record());
    }

    #[test]
    fn only_an_installed_cluster_that_certainly_has_no_record_predates_it() {
        assert!(masters(&["unrecorded", "blank"]).predates_the_record());
        assert!(!masters(&["blank"]).predates_the_record());
        for unknown in ["", "{", r#"{"version": 2, "accepted": ["a:b"]}"#] {
            let masters = masters(&["unrecorded", unknown]);
            assert!(!masters.predates_the_record() && !masters.has("a:b"), "{unknown}");
        }
    }
}
