//! Each run's directory and its append-only journal: one [`Stamped`] event a line.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cluster::record::Record;
use crate::event::{self, Choices, Event, Operation, Stamped};
use crate::finding::{BadInput, Finding, Id, Location};

const JOURNAL: &str = "journal.jsonl";

/// The runs of the clusters of one name: `STATE/CLUSTER/runs/ID/`.
pub struct Runs(PathBuf);

/// A run as its journal tells it.
pub struct Run {
    pub directory: PathBuf,
    pub events: Vec<Stamped>,
}

impl Run {
    /// What the operator chose, and a digest of each setting.
    pub fn start(&self) -> Option<(&Choices, &BTreeMap<String, String>)> {
        match &self.events.first()?.event {
            Event::Started { choices, settings, .. } => Some((choices, settings)),
            _ => None,
        }
    }

    /// Two clusters can have one name, and then share a directory. `master` is the record of one of the meant cluster's.
    /// Without ids on both sides, a host must be written in the inventory exactly as it was then.
    fn is_of(&self, master: Option<&Record>, settings: &BTreeMap<String, String>) -> bool {
        let own = self.events.iter().find_map(|stamped| match &stamped.event {
            Event::Identified { cluster_id, master_ids } => Some((cluster_id, master_ids)),
            _ => None,
        });
        let is_same_host = |(key, digest): (&String, _)| key.starts_with("host ") && settings.get(key) == Some(digest);
        match own.zip(master) {
            Some(((cluster_id, master_ids), master)) => {
                let id = master.members.get(&master.host).and_then(|member| member.id.as_ref());
                *cluster_id == master.cluster_id && id.is_none_or(|id| master_ids.contains(id))
            }
            None => self.start().is_some_and(|(_, then)| then.iter().any(is_same_host)),
        }
    }
}

pub struct Journal {
    pub id: String,
    pub directory: PathBuf,
    file: fs_err::File,
}

impl Runs {
    pub fn of(state_dir: &Path, cluster: &str) -> Self {
        Self(state_dir.join(cluster).join("runs"))
    }

    pub fn begin(&self) -> Result<Journal> {
        let format =
            time::macros::format_description!("[year][month][day]-[hour][minute][second].[subsecond digits:3]");
        let id = format!("{}-{}", time::OffsetDateTime::now_utc().format(format)?, std::process::id());
        let directory = self.0.join(&id);
        let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory);
        created.with_context(|| format!("cannot create {}", directory.display()))?;
        let file = fs_err::OpenOptions::new().append(true).create_new(true).open(directory.join(JOURNAL))?;
        Ok(Journal { id, directory, file })
    }

    /// A cluster's latest run that there may be something to resume of: no dry run or finished backup, and no other
    /// operation than `apply` that was refused or declined. A refused `apply` hides no other operation.
    pub fn last(&self, master: Option<&Record>, settings: &BTreeMap<String, String>) -> Result<Option<Run>> {
        let Ok(entries) = fs_err::read_dir(&self.0) else { return Ok(None) };
        let mut directories: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        directories.sort();
        let mut refused = None;
        for directory in directories.into_iter().rev() {
            let path = directory.join(JOURNAL);
            let Ok(bytes) = fs_err::read(&path) else { continue };
            let run = Run { events: parse(&String::from_utf8_lossy(&bytes), &path)?, directory };
            let summary = super::Summary::of(&run.events);
            if !is_resumable(&run.events, &summary) || !run.is_of(master, settings) {
                continue;
            }
            if !summary.began() {
                refused.get_or_insert(run);
                continue;
            }
            let is_apply = run.start().is_some_and(|(choices, _)| choices.operation == Operation::Apply);
            return Ok(refused.filter(|_| is_apply || summary.ok == Some(true)).or(Some(run)));
        }
        Ok(refused)
    }
}

impl Journal {
    pub fn path(&self) -> PathBuf {
        self.directory.join(JOURNAL)
    }

    pub fn append(&self, event: &Stamped) -> std::io::Result<()> {
        (&self.file).write_all(format!("{}\n", serde_json::to_string(event)?).as_bytes())
    }

    pub fn sync(&self) -> std::io::Result<()> {
        self.file.sync_data()
    }
}

fn is_resumable(events: &[Stamped], summary: &super::Summary) -> bool {
    match events.first().map(|first| &first.event) {
        Some(Event::Started { dry_run: false, choices, .. }) => match choices.operation {
            Operation::Apply => true,
            Operation::Backup { .. } => summary.began() && summary.ok != Some(true),
            _ => summary.began(),
        },
        _ => false,
    }
}

/// Lines that do not parse are passed over: a kill or a full disk tears the last one.
fn parse(text: &str, path: &Path) -> Result<Vec<Stamped>, BadInput> {
    let first = text.lines().next().and_then(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let version = first.and_then(|line| line["version"].as_u64()).unwrap_or(0);
    if version > u64::from(event::VERSION) {
        let message = format!("This journal has format {version}, from a newer installer.");
        let location = Location { file: path.display().to_string(), line: 1 };
        return Err(Finding::error(Id::StateVersion, message).at(location).into());
    }
    Ok(text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::record::Member;

    const VERSION_1: &str = include_str!("../../tests/fixtures/journal-v1.jsonl");

    #[test]
    fn a_journal_cut_at_any_byte_keeps_its_whole_lines() {
        let whole = parse(VERSION_1, Path::new("j")).unwrap();
        assert_eq!(whole.len(), VERSION_1.lines().count());
        for cut in (0..VERSION_1.len()).filter(|cut| VERSION_1.is_char_boundary(*cut)) {
            let lines = VERSION_1[..=cut].matches('\n').count();
            assert_eq!(parse(&VERSION_1[..cut], Path::new("j")).unwrap(), whole[..lines]);
        }
    }

    #[test]
    fn a_run_belongs_to_its_cluster_id_or_else_to_its_hosts() {
        let settings = |digest: &str| BTreeMap::from([("host m1".to_owned(), digest.to_owned())]);
        let text = VERSION_1.replacen("\"api.port\":\"6c3c3b8f1d2a\"", "\"host m1\":\"staging\"", 1);
        let mut run = Run { directory: PathBuf::new(), events: parse(&text, Path::new("j")).unwrap() };
        let master = |cluster_id: &str, id: &str| {
            let member = Member { id: Some(id.into()), ..Member::at([192, 0, 2, 1].into()) };
            Record { cluster_id: cluster_id.into(), members: [(String::new(), member)].into(), ..Record::default() }
        };
        let (own, copy, other) = (master("a", "1"), master("a", "2"), master("b", "1"));
        assert!(run.is_of(Some(&own), &settings("staging")) && !run.is_of(Some(&other), &settings("prod")));
        let event = Event::Identified { cluster_id: "a".into(), master_ids: vec!["1".into()] };
        run.events.push(Stamped { event, at_ms: 0 });
        assert!(run.is_of(Some(&own), &settings("edited")));
        assert!([copy, other].iter().all(|master| !run.is_of(Some(master), &settings("staging"))));
        assert!(run.is_of(None, &settings("staging")) && !run.is_of(None, &settings("prod")));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let newer = VERSION_1.replacen("\"version\":1", "\"version\":2", 1);
        assert_eq!(parse(&newer, Path::new("j")).unwrap_err().0[0].id, "state.version");
    }
}
