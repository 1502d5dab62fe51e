//! Sorts the files of a diagnosis into bundles and the rest.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use crate::diagnose::observations::{self, Observations};
use crate::diagnose::{Evidence, Patterns, Reader};

const LARGEST_MANIFEST: u64 = 16 << 20;
/// How much of a file tells text from binary data.
pub(super) const SAMPLE: usize = 8 << 10;

/// Runs of zeros count for neither side: a crash or a rotation leaves them in real logs.
pub(super) fn is_binary(start: &[u8]) -> bool {
    let sample = &start[..start.len().min(SAMPLE)];
    let is_odd = |byte: &&u8| (1..32).contains(*byte) && !b"\x08\t\n\x0c\r\x1b".contains(byte);
    let lone_zeros = sample.windows(3).filter(|bytes| matches!(bytes, [1..=255, 0, 1..=255])).count();
    let odd = sample.iter().filter(is_odd).count() + lone_zeros;
    let is_utf16 = matches!(sample, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    !is_utf16 && odd >= 16 && odd * 25 > sample.iter().filter(|byte| **byte != 0).count()
}

/// White space, zeros, and the bytes of byte order marks.
fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| byte.is_ascii_whitespace() || matches!(byte, 0 | 0xef | 0xbb | 0xbf | 0xfe | 0xff))
}

/// Sorts files into bundles and the rest.
pub(super) struct Intake<'a> {
    patterns: &'a Patterns,
    loose: Option<Evidence>,
    /// Each with the directory that its manifest is in.
    bundles: Vec<(String, Evidence)>,
    /// Whether any file held more than white space or binary data.
    pub has_content: bool,
}

impl<'a> Intake<'a> {
    pub fn new(patterns: &'a Patterns) -> Self {
        Self { patterns, loose: None, bundles: Vec::new(), has_content: false }
    }

    pub fn file(&mut self, path: &str, content: &mut dyn Read) -> io::Result<()> {
        let mut start = Vec::new();
        if let Some(directory) = path.strip_suffix(observations::FILE) {
            content.take(LARGEST_MANIFEST).read_to_end(&mut start)?;
            if let Some(observations) = manifest(&start)? {
                let mut evidence = Evidence::new(self.patterns);
                evidence.observe(observations);
                self.bundles.push((directory.to_owned(), evidence));
                self.has_content = true;
                return Ok(());
            }
        }
        content.take(SAMPLE as u64).read_to_end(&mut start)?;
        let bundle = self.bundles.last_mut();
        let in_bundle = bundle.and_then(|(root, evidence)| Some((path.strip_prefix(root.as_str())?, evidence)));
        let (path, evidence) = match in_bundle {
            Some((path, evidence)) if is_evidence(path) => (path, evidence),
            Some(_) => return Ok(()),
            None if is_binary(&start) => return Ok(()),
            None => (path, self.loose.get_or_insert_with(|| Evidence::new(self.patterns))),
        };
        let mut content = BufReader::with_capacity(1 << 16, start.as_slice().chain(content));
        let mut reader = Reader::new(evidence, path);
        loop {
            let bytes = content.fill_buf()?;
            if bytes.is_empty() {
                reader.finish();
                return Ok(());
            }
            self.has_content = self.has_content || !is_blank(bytes);
            // A hole in a sparse log may be gigabytes long. A short rest of zeros may end a UTF-16 character.
            if bytes.len() < SAMPLE || bytes.len() % 2 == 1 || bytes.iter().any(|byte| *byte != 0) {
                reader.push(bytes);
            }
            let length = bytes.len();
            content.consume(length);
        }
    }

    pub fn finish(self) -> Vec<Evidence> {
        self.bundles.into_iter().map(|(_, evidence)| evidence).chain(self.loose).collect()
    }
}

/// The rest of a bundle is for people, or repeats the manifest, or is an earlier diagnosis.
pub(super) fn is_evidence(path: &str) -> bool {
    path.starts_with("cluster/")
        || path.starts_with("pods/")
        || path.contains("/journal/")
        || path.ends_with("/memory-kills.txt")
}

/// `None` where the file is some other program's manifest.
fn manifest(bytes: &[u8]) -> io::Result<Option<Observations>> {
    #[derive(serde::Deserialize)]
    struct Head {
        version: u64,
    }
    if !String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).contains(&format!("\"{}\"", observations::FORMAT)) {
        return Ok(None);
    }
    let damaged = |error| refusal(format!("its manifest is damaged: {error}"));
    let version = serde_json::from_slice::<Head>(bytes).map_err(damaged)?.version;
    if !(1..=u64::from(observations::VERSION)).contains(&version) {
        return Err(refusal(format!(
            "it is a bundle of version {version}, and this release reads up to version {}",
            observations::VERSION
        )));
    }
    serde_json::from_slice(bytes).map(Some).map_err(damaged)
}

pub(super) fn refusal(why: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why.into())
}
