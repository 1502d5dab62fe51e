//! Reads files, folders, archives and rules for a diagnosis. Nothing is unpacked, and nothing is dialled.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use super::archive;
use crate::diagnose::observations::{self, Observations};
use crate::diagnose::{Evidence, Patterns, Reader};
use crate::finding::{BadInput, Finding, Location};

const LARGEST_MANIFEST: u64 = 16 << 20;

/// The built-in rules, and those in each file or folder of `.toml` files.
pub fn load_rules<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Patterns, BadInput> {
    let mut patterns = Patterns::default();
    for path in paths {
        let mut files = if path.is_dir() { files_under(path)? } else { vec![path.clone()] };
        files.retain(|file| file == path || file.extension().is_some_and(|extension| extension == "toml"));
        for file in files {
            let text = std::fs::read_to_string(&file).map_err(|error| unreadable(&file, &error))?;
            patterns = patterns.with_file(&file.to_string_lossy(), &text)?;
        }
    }
    Ok(patterns)
}

/// One body of evidence for each bundle, and one for all the loose files. `-` is standard input.
pub fn read_evidence(paths: &[PathBuf], patterns: &Patterns) -> Result<Vec<Evidence>, BadInput> {
    let mut intake = Intake::new(patterns);
    for path in paths {
        if path.as_os_str() == "-" {
            read_input(&mut intake).map_err(|error| unreadable(Path::new("standard input"), &error))?;
            continue;
        }
        let is_folder = path.is_dir();
        for file in if is_folder { files_under(path)? } else { vec![path.clone()] } {
            read_file(&mut intake, &file, is_folder).map_err(|error| unreadable(&file, &error))?;
        }
    }
    Ok(intake.finish())
}

fn unreadable(path: &Path, error: &io::Error) -> BadInput {
    let (id, fix) = match error.kind() {
        io::ErrorKind::InvalidData => (
            "evidence.refused",
            "Get the file again from whoever made it, or unpack the parts that you trust and diagnose those.",
        ),
        _ => ("evidence.unreadable", "Check the path and its permissions."),
    };
    let location = Location { file: path.to_string_lossy().into_owned(), line: 0 };
    Finding::error(id, format!("cannot read {}: {error}", path.display())).at(location).fix(fix).into()
}

/// A folder's manifest comes first, because it says how to read the rest. Links are not followed into folders.
fn files_under(folder: &Path) -> Result<Vec<PathBuf>, BadInput> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| unreadable(folder, &error))?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(|entry| (entry.file_name() != observations::FILE, entry.file_name()));
    let mut files = Vec::new();
    for entry in entries {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(files_under(&entry.path())?);
        } else if entry.path().is_file() {
            files.push(entry.path());
        }
    }
    Ok(files)
}

fn read_input(intake: &mut Intake) -> io::Result<()> {
    read_stream(intake, "standard input", io::stdin().lock())
}

/// An archive is read twice, so one that comes through a pipe is kept in a file first.
fn read_stream(intake: &mut Intake, name: &str, stream: impl Read) -> io::Result<()> {
    let mut stream = BufReader::with_capacity(1 << 16, stream);
    let mut start = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut start)?;
    let mut whole = start.as_slice().chain(stream);
    if !archive::is_packed(name, &start)? {
        return intake.file(name, &mut whole);
    }
    let mut kept = tempfile::tempfile()?;
    io::copy(&mut archive::Limited::new(whole), &mut kept)?;
    archive::read(kept, name, intake)
}

fn read_file(intake: &mut Intake, path: &Path, is_one_of_many: bool) -> io::Result<()> {
    let (name, mut file) = (path.to_string_lossy(), File::open(path)?);
    if !file.metadata()?.is_file() {
        return read_stream(intake, &name, file);
    }
    let mut start = Vec::new();
    file.by_ref().take(512).read_to_end(&mut start)?;
    file.rewind()?;
    match archive::is_packed(&name, &start) {
        Ok(true) => archive::read(file, &name, intake),
        Ok(false) => intake.file(&name, &mut file),
        Err(error) if is_one_of_many && error.kind() == io::ErrorKind::Unsupported => Ok(()),
        Err(error) => Err(io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}

/// Sorts files into bundles and the rest.
pub(super) struct Intake<'a> {
    patterns: &'a Patterns,
    loose: Option<Evidence>,
    /// Each with the folder that its manifest is in.
    bundles: Vec<(String, Evidence)>,
}

impl<'a> Intake<'a> {
    pub fn new(patterns: &'a Patterns) -> Self {
        Self { patterns, loose: None, bundles: Vec::new() }
    }

    pub fn file(&mut self, path: &str, content: &mut dyn Read) -> io::Result<()> {
        let mut start = Vec::new();
        if let Some(folder) = path.strip_suffix(observations::FILE) {
            content.take(LARGEST_MANIFEST).read_to_end(&mut start)?;
            if let Some(observations) = manifest(&start)? {
                let mut evidence = Evidence::new(self.patterns);
                evidence.observe(observations);
                self.bundles.push((folder.to_owned(), evidence));
                return Ok(());
            }
        }
        let in_bundle = self
            .bundles
            .last_mut()
            .and_then(|(folder, evidence)| Some((path.strip_prefix(folder.as_str())?, evidence)));
        let (path, evidence) = match in_bundle {
            Some((path, evidence)) if is_evidence(path) => (path, evidence),
            Some(_) => return Ok(()),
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
            reader.push(bytes);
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
    let damaged = |error| archive::refusal(format!("its manifest is damaged: {error}"));
    let version = serde_json::from_slice::<Head>(bytes).map_err(damaged)?.version;
    if version != u64::from(observations::VERSION) {
        return Err(archive::refusal(format!(
            "it is a bundle of version {version}, and this release reads version {}",
            observations::VERSION
        )));
    }
    serde_json::from_slice(bytes).map(Some).map_err(damaged)
}
