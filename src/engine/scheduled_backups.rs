//! Finds the scheduled backups where the masters have stored them, and fetches one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use regex::Regex;
use serde::Serialize;

use crate::artifacts::{Bucket, Progress};
use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::host::{Fleet, HostClient};
use crate::text::suggest;

/// As `backup.sh` names them.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^backup-([0-9a-f]{12})-([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})Z\.tar\.gz\.age$")
        .expect("it is valid")
});

#[derive(Serialize)]
pub struct Stored {
    pub name: String,
    /// The start of its id.
    pub cluster_id: String,
    pub time: String,
    #[serde(skip)]
    place: Place,
}

#[derive(Clone)]
enum Place {
    /// With its size.
    Bucket(std::sync::Arc<Bucket>, u64),
    /// With its path.
    Master(HostClient, String),
}

fn stored(name: &str, place: Place) -> Option<Stored> {
    let (_, [cluster_id, year, month, day, hour, minute, second]) = NAME.captures(name)?.extract();
    let time = format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z");
    Some(Stored { name: name.to_owned(), cluster_id: cluster_id.to_owned(), time, place })
}

/// Oldest first.
pub async fn list(cluster: &Cluster, fleet: &Fleet, progress: Progress) -> Result<Vec<Stored>, Finding> {
    let found = async {
        if let Some(s3) = &cluster.backups.s3 {
            let bucket = std::sync::Arc::new(Bucket::new(s3, progress)?);
            let files = bucket.list("backup-").await?.into_iter();
            return Ok(files.filter_map(|(name, size)| stored(&name, Place::Bucket(bucket.clone(), size))).collect());
        }
        let directory = cluster.backups.directory.as_deref().context("the inventory has no `[backups]`")?;
        on_masters(cluster, fleet, directory).await
    };
    let mut found: Vec<Stored> = found.await.map_err(|error: anyhow::Error| {
        Finding::error(Id::BackupUnusable, format!("The scheduled backups cannot be listed: {error:#}."))
            .at(cluster.origins.of("backups"))
            .fix("Check `[backups]`. Or copy a backup to this machine, and give it to `installer restore`.")
    })?;
    found.sort_by(|a, b| (&a.time, &a.name).cmp(&(&b.time, &b.name)));
    found.dedup_by(|a, b| a.name == b.name);
    Ok(found)
}

/// Of all that answer, as their directories need not be one share.
async fn on_masters(cluster: &Cluster, fleet: &Fleet, directory: &str) -> Result<Vec<Stored>> {
    let reads = cluster.masters().into_iter().map(|master| async {
        let host = fleet.get(&master.name)?;
        let paths = host.list(&[(directory, "backup-*")]).await?.into_keys();
        let file = |path: String| stored(path.rsplit('/').next()?, Place::Master(host.clone(), path.clone()));
        anyhow::Ok(Vec::from_iter(paths.filter_map(file)))
    });
    let (read, mut unread): (Vec<_>, Vec<_>) = join_all(reads).await.into_iter().partition(Result::is_ok);
    if let (true, Some(Err(error))) = (read.is_empty(), unread.pop()) {
        bail!(error);
    }
    Ok(read.into_iter().flatten().flatten().collect())
}

/// The one with this name, or without a name the newest.
pub fn choose<'a>(all: &'a [Stored], name: Option<&str>) -> Result<&'a Stored, Finding> {
    let refusal = |message: String, fix: String| Finding::error(Id::BackupUnusable, message).fix(fix);
    if let Some(name) = name {
        let unknown =
            || refusal(format!("There is no scheduled backup {name}."), suggest(name, all.iter().map(|it| &*it.name)));
        return all.iter().find(|stored| stored.name == name).ok_or_else(unknown);
    }
    // The newest may be of an empty cluster that was installed in place of the lost one.
    if BTreeSet::from_iter(all.iter().map(|stored| &stored.cluster_id)).len() > 1 {
        let fix = "Choose one from `installer backup --list`, and give its name to --scheduled.";
        return Err(refusal("The scheduled backups are of several clusters.".into(), fix.into()));
    }
    let fix = "Check `[backups]`. A share must be mounted on a master.";
    all.last().ok_or_else(|| refusal("No scheduled backup was found.".into(), fix.into()))
}

impl Stored {
    /// Into a directory, as it is: encrypted.
    pub async fn fetch(&self, directory: &Path) -> Result<PathBuf> {
        fs_err::create_dir_all(directory)?;
        let file = tempfile::NamedTempFile::new_in(directory)?;
        match &self.place {
            Place::Bucket(bucket, size) => bucket.download(&self.name, *size, file.path()).await?,
            Place::Master(host, path) => drop(fs_err::copy(host.download(path).await?.path(), file.path())?),
        }
        let path = directory.join(&self.name);
        file.persist(&path)?;
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_is_chosen_only_among_one_clusters_backups() {
        let cluster = Cluster {
            hosts: vec![crate::cluster::Host { name: "m1".into(), ..Default::default() }],
            ..Default::default()
        };
        let place = Place::Master(Fleet::new(&cluster, &Default::default()).get("m1").unwrap(), String::new());
        let names = [
            "aaaaaaaaaaaa-20260101T000000Z",
            "aaaaaaaaaaaa-20260102T030405Z",
            "bbbbbbbbbbbb-20260103T000000Z",
            "a/../b",
        ];
        let all =
            Vec::from_iter(names.iter().filter_map(|it| stored(&format!("backup-{it}.tar.gz.age"), place.clone())));
        let time = |all, name| choose(all, name).map(|it| it.time.as_str()).map_err(|refusal| refusal.message);
        assert_eq!((all.len(), time(&all[..2], None)), (3, Ok("2026-01-02T03:04:05Z")));
        assert!(time(&all, None).unwrap_err().contains("several clusters") && time(&[], None).is_err());
        assert_eq!(time(&all, Some(&all[0].name)), Ok("2026-01-01T00:00:00Z"));
    }
}
