//! Reads files, directories, archives and rules for a diagnosis. Nothing is unpacked, and nothing is dialled.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use super::archive;
use super::intake::{Intake, SAMPLE, is_binary};
use crate::diagnose::{Evidence, Patterns, observations};
use crate::finding::{BadInput, Finding, Id, Location};
use crate::text::list;

/// How much of a pipe is seen before the rest is waited for, and is held in memory.
const PIPE_START: usize = 16 << 20;

/// The built-in rules, and those in each file or directory of `.toml` files.
pub fn load_rules<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Patterns, BadInput> {
    let mut patterns = Patterns::default();
    for path in paths {
        let mut files = if path.is_dir() { files_under(path)? } else { vec![path.clone()] };
        files.retain(|file| file == path || file.extension().is_some_and(|extension| extension == "toml"));
        for file in files {
            let text = crate::store::read_text(&file).map_err(|error| unreadable(&file, &error))?;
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
            let read = read_stream(&mut intake, "standard input", io::stdin().lock());
            read.map_err(|error| unreadable(Path::new("standard input"), &error))?;
            continue;
        }
        let is_directory = path.is_dir();
        for file in if is_directory { files_under(path)? } else { vec![path.clone()] } {
            read_file(&mut intake, &file, is_directory).map_err(|error| unreadable(&file, &error))?;
        }
    }
    if !intake.has_content {
        let names = paths.iter().map(|path| if path == "-" { "standard input".into() } else { path.to_string_lossy() });
        let message = format!("there was nothing to read: no text in {}", list(names, 5));
        return Err(Finding::error(Id::EvidenceEmpty, message).into());
    }
    Ok(intake.finish())
}

fn not_text(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, why.into())
}

fn binary() -> io::Error {
    not_text("it holds binary data, not text")
}

fn unreadable(path: &Path, error: &io::Error) -> BadInput {
    let (id, fix) = match error.kind() {
        io::ErrorKind::InvalidData => (
            Id::EvidenceRefused,
            "Get the file again from whoever made it, or unpack the parts that you trust and diagnose those.",
        ),
        io::ErrorKind::InvalidInput => {
            (Id::EvidenceBinary, "Save the logs as a UTF-8 text file, and diagnose that file.")
        }
        _ => (Id::EvidenceUnreadable, "Check the path and its permissions."),
    };
    let location = Location { file: path.to_string_lossy().into_owned(), line: 0 };
    Finding::error(id, format!("cannot read {}: {error}", path.display())).at(location).fix(fix).into()
}

/// A directory's manifest comes first, because it says how to read the rest. Links are not followed into directories.
fn files_under(directory: &Path) -> Result<Vec<PathBuf>, BadInput> {
    let entries = std::fs::read_dir(directory).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| unreadable(directory, &error))?;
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

/// A pipe is read to its end first: an archive is read twice, and one that has no end is then refused in seconds.
fn read_stream(intake: &mut Intake, name: &str, mut stream: impl Read) -> io::Result<()> {
    let mut start = Vec::new();
    stream.by_ref().take(PIPE_START as u64).read_to_end(&mut start)?;
    let is_packed = archive::is_packed(name, &start[..start.len().min(512)])?;
    let has_more = start.len() == PIPE_START;
    if !is_packed && (is_binary(&start) || has_more && start.iter().all(|byte| *byte == 0)) {
        return Err(binary());
    }
    if !is_packed && !has_more {
        return intake.file(name, &mut start.as_slice());
    }
    let mut kept = tempfile::tempfile()?;
    let mut whole = BufReader::with_capacity(1 << 20, start.as_slice().chain(stream).take(archive::MOST_BYTES + 1));
    if io::copy(&mut whole, &mut kept)? > archive::MOST_BYTES {
        return Err(not_text(format!("it has not ended after {} GiB", archive::MOST_BYTES >> 30)));
    }
    kept.rewind()?;
    if is_packed { archive::read(kept, name, intake) } else { intake.file(name, &mut kept) }
}

fn read_file(intake: &mut Intake, path: &Path, is_one_of_many: bool) -> io::Result<()> {
    let (name, mut file) = (path.to_string_lossy(), File::open(path)?);
    if !file.metadata()?.is_file() {
        return read_stream(intake, &name, file);
    }
    let mut start = Vec::new();
    file.by_ref().take(SAMPLE as u64).read_to_end(&mut start)?;
    file.rewind()?;
    match archive::is_packed(&name, &start[..start.len().min(512)]) {
        Ok(true) => archive::read(file, &name, intake),
        Ok(false) if !is_one_of_many && is_binary(&start) => Err(binary()),
        Ok(false) => intake.file(&name, &mut file),
        Err(error) if is_one_of_many && error.kind() == io::ErrorKind::Unsupported => Ok(()),
        Err(error) => Err(io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}
