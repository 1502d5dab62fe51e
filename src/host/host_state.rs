//! What a host has of some files and units.
//!
//! The first read of a host takes in everything in its ledger, and answers the other steps too. It is dropped before
//! anything on that host is changed, and from then on each step reads for itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::reply::Reply;
use crate::digest::sha256_hex;
use crate::secret::Secret;

/// Hosts change by themselves too, as when a service stops.
const GOOD_FOR: Duration = Duration::from_secs(10);

pub struct HostFile {
    pub mode: u32,
    pub text: String,
}

#[derive(Default)]
pub struct Query<'a> {
    /// Files whose text is needed.
    pub texts: &'a [String],
    /// Files whose digest will do.
    pub digested: &'a [String],
    /// Services, without `.service`.
    pub units: &'a [String],
}

#[derive(Debug, Default)]
pub struct HostState {
    /// `None` for a file that does not exist.
    files: HashMap<String, Option<SeenFile>>,
    units: HashMap<String, UnitState>,
}

#[derive(Debug)]
pub struct SeenFile {
    pub mode: u32,
    pub sha256: String,
    text: Option<Secret>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UnitState {
    pub enabled: bool,
    pub active: bool,
}

/// The read that one host's steps share.
#[derive(Default)]
pub(super) struct SharedState(Mutex<Sharing>);

#[derive(Default)]
enum Sharing {
    #[default]
    NotYet,
    Since(Instant, Arc<HostState>),
    Over,
}

impl SharedState {
    /// Waits for a read that is under way, so that none sees half of a change.
    pub async fn end(&self) {
        *self.0.lock().await = Sharing::Over;
    }

    pub async fn current(&self, read: impl Future<Output = Option<HostState>>) -> Option<Arc<HostState>> {
        let mut sharing = self.0.lock().await;
        match &*sharing {
            Sharing::Over => return None,
            Sharing::Since(taken, state) if taken.elapsed() < GOOD_FOR => return Some(state.clone()),
            _ => {}
        }
        let state = read.await.map(Arc::new);
        *sharing = state.clone().map_or(Sharing::Over, |state| Sharing::Since(Instant::now(), state));
        state
    }
}

impl HostState {
    pub fn file(&self, path: &str) -> Option<&SeenFile> {
        self.files.get(path)?.as_ref()
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        Some(self.file(path)?.text.as_ref()?.expose())
    }

    /// Those of the files that exist.
    pub fn texts(&self, paths: &[String]) -> BTreeMap<String, HostFile> {
        let held = |path: &String| Some(HostFile { mode: self.file(path)?.mode, text: self.text(path)?.to_owned() });
        paths.iter().filter_map(|path| Some((path.clone(), held(path)?))).collect()
    }

    pub fn unit(&self, name: &str) -> UnitState {
        self.units.get(name).copied().unwrap_or_default()
    }

    pub(super) fn answers(&self, query: &Query<'_>) -> bool {
        let has_text = |file: &Option<SeenFile>| file.as_ref().is_none_or(|file| file.text.is_some());
        query.texts.iter().all(|path| self.files.get(path).is_some_and(has_text))
            && query.digested.iter().all(|path| self.files.contains_key(path))
            && query.units.iter().all(|unit| self.units.contains_key(unit))
    }

    /// `None` if the files changed while they were read.
    pub(super) fn parse(reply: &Reply) -> Option<Self> {
        let (mut state, mut rest) = (Self::default(), reply.bytes("bytes")?);
        for line in reply.find("files")?.lines() {
            let [kind, first, second, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
            let mode = || u32::from_str_radix(first, 8).ok();
            let file = match kind {
                "unit" => {
                    let unit = UnitState { enabled: first == "enabled", active: second == "active" };
                    state.units.insert(name.to_owned(), unit);
                    continue;
                }
                "absent" => None,
                "digest" => Some(SeenFile { mode: mode()?, sha256: second.to_owned(), text: None }),
                _ => {
                    let bytes = rest.split_off(..second.parse::<usize>().ok()?)?;
                    let text = Secret::new(String::from_utf8_lossy(bytes));
                    Some(SeenFile { mode: mode()?, sha256: sha256_hex(bytes), text: Some(text) })
                }
            };
            state.files.insert(name.to_owned(), file);
        }
        rest.is_empty().then_some(state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "\x1efiles\nabsent 0 0 /a b\ntext 600 4 /key\ndigest 755 0f /big\nunit enabled inactive etcd\n\x1ebytes\nk\n\n\n";

    fn parse(output: &str) -> Option<HostState> {
        HostState::parse(&Reply::parse(output.as_bytes(), ""))
    }

    #[test]
    fn a_read_answers_only_what_it_has_seen() {
        let state = parse(OUTPUT).unwrap();
        assert_eq!(state.text("/key"), Some("k\n\n\n"));
        assert_eq!(state.file("/key").unwrap().sha256, sha256_hex("k\n\n\n"));
        assert_eq!(state.unit("etcd"), UnitState { enabled: true, active: false });
        let [known, big, other] =
            [["/a b", "/key"], ["/big", "/big"], ["/c", "/key"]].map(|paths| paths.map(String::from));
        assert!(state.answers(&Query { texts: &known, digested: &big, units: &["etcd".into()] }));
        assert!(!state.answers(&Query { texts: &big, ..Query::default() }));
        assert!(!state.answers(&Query { digested: &other, ..Query::default() }));
        assert!(!state.answers(&Query { units: &["kubelet".into()], ..Query::default() }));
    }

    #[test]
    fn a_file_that_grew_or_shrank_while_it_was_read_is_not_believed() {
        assert!(parse(&format!("{OUTPUT}more")).is_none());
        assert!(parse(&OUTPUT[..OUTPUT.len() - 1]).is_none());
    }
}
