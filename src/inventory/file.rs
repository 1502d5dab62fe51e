//! A user's text file, however it was saved.

use std::io::Read;
use std::path::Path;

use crate::finding::{Finding, Id, Location};

pub const MOST_BYTES: u64 = 16 << 20;

/// Text without a byte-order mark, whose lines end in `\n`.
pub struct TextFile {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
}

impl TextFile {
    pub fn read(path: &Path) -> Result<Self, Box<Finding>> {
        Self::decode(path.display().to_string(), &read_bytes(path)?)
    }

    pub fn decode(name: String, bytes: &[u8]) -> Result<Self, Box<Finding>> {
        match checked_text(bytes) {
            Ok(text) => Ok(Self::new(name, &text)),
            Err((line, why)) => {
                Err(Finding::error(Id::InventoryEncoding, why).at(Location { file: name, line }).into())
            }
        }
    }

    pub fn new(name: impl Into<String>, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { name: name.into(), text, line_starts }
    }

    pub fn at(&self, line: usize) -> Location {
        Location { file: self.name.clone(), line }
    }

    pub fn at_offset(&self, offset: usize) -> Location {
        self.at(self.line_starts.partition_point(|start| *start <= offset))
    }

    /// The start of the line that holds `offset`.
    pub fn line_around(&self, offset: usize) -> &str {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let rest = &self.text[self.line_starts[line - 1]..];
        rest[..rest.floor_char_boundary(200)].lines().next().unwrap_or_default()
    }
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Box<Finding>> {
    let at = Location { file: path.display().to_string(), line: 0 };
    let mut bytes = Vec::new();
    if let Err(error) = std::fs::File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes)) {
        return Err(Finding::error(Id::InventoryUnreadable, format!("cannot read {at}: {error}")).into());
    }
    if bytes.len() as u64 > MOST_BYTES {
        let finding = Finding::error(Id::InventoryLimit, format!("the file is larger than {} MiB", MOST_BYTES >> 20));
        return Err(finding.at(at).fix("Check that this is the file you meant.").into());
    }
    Ok(bytes)
}

/// The text, or the line and the reason why it is none. Comments may be in any encoding, as they may for Ansible.
fn checked_text(bytes: &[u8]) -> Result<String, (usize, &'static str)> {
    let decoded = crate::text::decode(bytes);
    let (Ok(text) | Err(text)) = &decoded;
    let is_comment =
        |start: &str| start.trim_start().starts_with(['#', ';']) || start.contains(" #") || start.contains("\t#");
    let is_damaged = |line: &str| line.split_once('\u{fffd}').is_some_and(|(start, _)| !is_comment(start));
    match text.lines().position(is_damaged).filter(|_| decoded.is_err()) {
        _ if text.contains('\0') => Err((0, "the file holds binary data, or is UTF-16 without a byte order mark")),
        Some(index) => Err((index + 1, "this line is not UTF-8; it may be Latin-1 or Windows-1252")),
        None => Ok(text.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(bytes: &[u8]) -> Result<String, String> {
        let described = |finding: Box<Finding>| format!("{}: {}", finding.location.unwrap(), finding.message);
        TextFile::decode("f".into(), bytes).map(|file| file.text).map_err(described)
    }

    #[test]
    fn every_usual_way_of_saving_gives_the_same_text() {
        let clean = "[a]\nb = \"é\"\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        for bytes in [
            windows.clone().into_bytes(),
            clean.replace('\n', "\r").into_bytes(),
            wide(&windows, u16::to_le_bytes),
            wide(&windows, u16::to_be_bytes),
        ] {
            assert_eq!(text(&bytes).as_deref(), Ok(clean));
        }
    }

    #[test]
    fn latin1_is_allowed_in_comments_only() {
        assert!(text(b"# caf\xe9\na = 1 # caf\xe9\n").is_ok());
        assert!(text(b"a = 1\nb = 'caf\xe9'\n").unwrap_err().starts_with("f:2: this line is not UTF-8"));
        assert_eq!(
            text(b"\x7fELF\x02\0\0\xff").unwrap_err(),
            "f: the file holds binary data, or is UTF-16 without a byte order mark"
        );
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert_eq!(read_bytes(Path::new("/dev/zero")).unwrap_err().id, "inventory.limit");
    }
}
