//! A user's text file, however it was saved.

use std::io::Read;
use std::path::Path;

use crate::finding::{Finding, Location};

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
        match decode(bytes) {
            Ok(text) => Ok(Self::new(name, &text)),
            Err((line, why)) => Err(Finding::error("inventory.encoding", why)
                .at(Location { file: name, line })
                .fix("Save the file as UTF-8 text.")
                .into()),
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
        let finding = Finding::error("inventory.unreadable", format!("cannot read {at}: {error}"));
        return Err(finding.fix("Check the path and its permissions.").into());
    }
    if bytes.len() as u64 > MOST_BYTES {
        let finding = Finding::error("inventory.limit", format!("the file is larger than {} MiB", MOST_BYTES >> 20));
        return Err(finding.at(at).fix("Check that this is the file you meant.").into());
    }
    Ok(bytes)
}

/// The text, or the line and the reason why it is none.
fn decode(bytes: &[u8]) -> Result<String, (usize, &'static str)> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err((0, "the file is in UTF-32")),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, _, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, _, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ if bytes.contains(&0) => String::from('\0'),
        _ => utf8(bytes)?,
    };
    if text.contains('\0') { Err((0, "the file holds binary data, not text")) } else { Ok(text) }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, (usize, &'static str)> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok().filter(|_| rest.is_empty()).ok_or((0, "the file is damaged UTF-16"))
}

/// Comments may be in any encoding, as they may for Ansible.
fn utf8(bytes: &[u8]) -> Result<String, (usize, &'static str)> {
    for (index, line) in bytes.split(|byte| *byte == b'\n').enumerate() {
        if let Err(error) = str::from_utf8(line) {
            let before = String::from_utf8_lossy(&line[..error.valid_up_to()]);
            if !(before.trim_start().starts_with(['#', ';']) || before.contains(" #") || before.contains("\t#")) {
                return Err((index + 1, "this line is not UTF-8; it may be Latin-1 or Windows-1252"));
            }
        }
    }
    Ok(String::from_utf8_lossy(bytes).into_owned())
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
            wide(clean, u16::to_le_bytes),
            wide(clean, u16::to_be_bytes),
        ] {
            assert_eq!(text(&bytes).as_deref(), Ok(clean));
        }
    }

    #[test]
    fn latin1_is_allowed_in_comments_only() {
        assert!(text(b"# caf\xe9\na = 1 # caf\xe9\n").is_ok());
        assert!(text(b"a = 1\nb = 'caf\xe9'\n").unwrap_err().starts_with("f:2: this line is not UTF-8"));
        assert_eq!(text(b"\x7fELF\x02\0\0\xff").unwrap_err(), "f: the file holds binary data, not text");
    }

    #[test]
    fn an_endless_file_is_refused() {
        assert_eq!(read_bytes(Path::new("/dev/zero")).unwrap_err().id, "inventory.limit");
    }
}
