//! What a host has of some files and units, read in one round trip.
//!
//! The first glance at a host takes in everything in its ledger, and answers the other steps too. It is dropped
//! before anything on that host is changed, and from then on each step reads for itself.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Target;
use crate::kube::files::HostFile;
use crate::secret::Secret;
use crate::text::{bash_array, sha256_hex};

/// A larger file is hashed on its host, unless its text is asked for.
const MOST_BYTES: usize = 256 << 10;
/// Hosts change by themselves too, as when a service stops.
const GOOD_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Question<'a> {
    /// Files whose text is needed.
    pub texts: &'a [String],
    /// Files whose digest will do.
    pub digested: &'a [String],
    /// Services, without `.service`.
    pub units: &'a [String],
}

#[derive(Debug, Default)]
pub(super) struct Glance {
    /// `None` for a file that does not exist.
    files: HashMap<String, Option<SeenFile>>,
    units: HashMap<String, Unit>,
}

#[derive(Debug)]
pub(super) struct SeenFile {
    pub mode: u32,
    pub sha256: String,
    text: Option<Secret>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Unit {
    pub enabled: bool,
    pub active: bool,
}

/// The glance that one host's steps share.
#[derive(Default)]
pub(super) struct SharedGlance(Mutex<Sharing>);

#[derive(Default)]
enum Sharing {
    #[default]
    NotYet,
    Since(Instant, Arc<Glance>),
    Over,
}

impl SharedGlance {
    pub async fn ask(&self, target: &Target, question: &Question<'_>) -> Result<Arc<Glance>> {
        match self.current(target, question).await.filter(|shared| shared.answers(question)) {
            Some(shared) => Ok(shared),
            None => take(target, question, false).await.map(Arc::new),
        }
    }

    /// Waits for a glance that is being taken, so that none sees half of a change.
    pub async fn end(&self) {
        *self.0.lock().await = Sharing::Over;
    }

    async fn current(&self, target: &Target, question: &Question<'_>) -> Option<Arc<Glance>> {
        let mut sharing = self.0.lock().await;
        match &*sharing {
            Sharing::Over => return None,
            Sharing::Since(taken, glance) if taken.elapsed() < GOOD_FOR => return Some(glance.clone()),
            _ => {}
        }
        // A failure may lie in another step's file. If it is this one's too, its own glance says so.
        let glance = take(target, question, true).await.ok().map(Arc::new);
        *sharing = glance.clone().map_or(Sharing::Over, |glance| Sharing::Since(Instant::now(), glance));
        glance
    }
}

async fn take(target: &Target, question: &Question<'_>, whole: bool) -> Result<Glance> {
    let Question { texts, digested, units } = *question;
    let given = [bash_array("texts", texts), bash_array("digested", digested), bash_array("units", units)].concat();
    let output =
        target.output(&format!("{given}most={MOST_BYTES} whole={whole}\n{}", include_str!("glance.sh"))).await?;
    // Never its stdout, which may hold keys.
    ensure!(output.status == 0, "cannot read the host's files and units: {}", output.stderr.trim());
    Glance::parse(&output.stdout).context("the host's files changed while they were read")
}

impl Glance {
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

    pub fn unit(&self, name: &str) -> Unit {
        self.units.get(name).copied().unwrap_or_default()
    }

    fn answers(&self, question: &Question<'_>) -> bool {
        let has_text = |file: &Option<SeenFile>| file.as_ref().is_none_or(|file| file.text.is_some());
        question.texts.iter().all(|path| self.files.get(path).is_some_and(has_text))
            && question.digested.iter().all(|path| self.files.contains_key(path))
            && question.units.iter().all(|unit| self.units.contains_key(unit))
    }

    fn parse(output: &[u8]) -> Option<Self> {
        let end = output.windows(2).position(|pair| pair == b"\n\n")?;
        let (mut glance, mut rest) = (Self::default(), &output[end + 2..]);
        for line in str::from_utf8(&output[..end]).ok()?.strip_suffix("end")?.lines() {
            let [kind, first, second, name] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else { return None };
            let mode = || u32::from_str_radix(first, 8).ok();
            let file = match kind {
                "unit" => {
                    let unit = Unit { enabled: first == "enabled", active: second == "active" };
                    glance.units.insert(name.to_owned(), unit);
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
            glance.files.insert(name.to_owned(), file);
        }
        rest.is_empty().then_some(glance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str =
        "absent 0 0 /a b\ntext 600 4 /key\ndigest 755 0f /big\nunit enabled inactive etcd\nend\n\nk\n\n\n";

    #[test]
    fn a_glance_answers_only_what_it_has_seen() {
        let glance = Glance::parse(OUTPUT.as_bytes()).unwrap();
        assert_eq!(glance.text("/key"), Some("k\n\n\n"));
        assert_eq!(glance.file("/key").unwrap().sha256, sha256_hex("k\n\n\n"));
        assert_eq!(glance.unit("etcd"), Unit { enabled: true, active: false });
        let [known, big, other] =
            [["/a b", "/key"], ["/big", "/big"], ["/c", "/key"]].map(|paths| paths.map(String::from));
        assert!(glance.answers(&Question { texts: &known, digested: &big, units: &["etcd".into()] }));
        assert!(!glance.answers(&Question { texts: &big, ..Question::default() }));
        assert!(!glance.answers(&Question { digested: &other, ..Question::default() }));
        assert!(!glance.answers(&Question { units: &["kubelet".into()], ..Question::default() }));
    }

    #[test]
    fn a_file_that_grew_or_shrank_while_it_was_read_is_not_believed() {
        assert!(Glance::parse(format!("{OUTPUT}more").as_bytes()).is_none());
        assert!(Glance::parse(&OUTPUT.as_bytes()[..OUTPUT.len() - 1]).is_none());
    }
}
