//! The operator's state directory. It holds history only: losing it loses nothing that a cluster needs.

mod backup;
mod encryption;
mod history;
pub mod htpasswd;
mod journal;
mod sealed;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use backup::{BACKUP_FORMAT, Backup, is_snapshot, verify_snapshot};
pub use encryption::{Decryption, Encryption, PublicKey};
pub use history::{PhaseSummary, Summary};
pub use journal::{Journal, Run, Runs};

fn xdg(variable: &str, fallback: &str) -> PathBuf {
    let base = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    base.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(fallback)).join("installer")
}

pub fn default_state_dir() -> PathBuf {
    xdg("XDG_STATE_HOME", ".local/state")
}

/// Holds what can be fetched or built again.
pub fn cache_dir() -> PathBuf {
    xdg("XDG_CACHE_HOME", ".cache")
}

/// The text files below a directory of the user's, by their relative paths. Hidden ones are left out.
pub fn read_directory(directory: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut files = BTreeMap::new();
    for entry in fs_err::read_dir(directory)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            files.extend(read_directory(&path)?.into_iter().map(|(below, text)| (format!("{name}/{below}"), text)));
        } else {
            files.insert(name, read_text(&path)?);
        }
    }
    Ok(files)
}

/// The directory that a file is in. A bare name's is the working directory.
pub(crate) fn directory_of(file: &Path) -> &Path {
    file.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A user's file, whole. Its size is not asked for, since a pipe or a device such as /dev/zero tells none.
pub(crate) fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    const MOST_BYTES: u64 = 32 << 20;
    let mut bytes = Vec::new();
    if fs_err::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(io::Error::other(format!("{} is larger than {} MiB", path.display(), MOST_BYTES >> 20)));
    }
    Ok(bytes)
}

/// A user's text file, with Unix line ends.
pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let text = crate::text::decode(&read_bytes(path)?);
    Ok(text.map_err(|_| io::Error::other(format!("{} is not UTF-8 text", path.display())))?.replace("\r\n", "\n"))
}
