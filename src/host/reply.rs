//! The one form of a host's answer: named sections, each begun by a mark that no output can guess.

use std::sync::OnceLock;

#[derive(Default)]
pub struct Reply {
    /// The first has no name: it is what was printed before any section began.
    sections: Vec<Section>,
    pub(super) status: i32,
    pub(super) stderr: String,
}

struct Section {
    name: String,
    bytes: Vec<u8>,
    text: OnceLock<String>,
}

impl Section {
    fn text(&self) -> &str {
        self.text.get_or_init(|| String::from_utf8_lossy(&self.bytes).into_owned())
    }
}

impl Reply {
    pub fn parse(stdout: &[u8], mark: &str) -> Self {
        let (separator, mut sections) = (format!("\x1e{mark}"), Vec::new());
        let (mut name, mut rest) = (&b""[..], stdout);
        loop {
            let next = memchr::memmem::find(rest, separator.as_bytes());
            let bytes = rest[..next.unwrap_or(rest.len())].to_vec();
            sections.push(Section { name: String::from_utf8_lossy(name).into_owned(), bytes, text: OnceLock::new() });
            let Some(next) = next else { return Self { sections, ..Self::default() } };
            let mut header = rest[next + separator.len()..].splitn(2, |byte| *byte == b'\n');
            (name, rest) = (header.next().unwrap_or_default(), header.next().unwrap_or_default());
        }
    }

    #[cfg(test)]
    pub fn of(output: &str) -> Self {
        Self::parse(output.as_bytes(), "")
    }

    fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub(super) fn bytes(&self, name: &str) -> Option<&[u8]> {
        Some(&self.section(name)?.bytes)
    }

    pub fn find(&self, name: &str) -> Option<&str> {
        self.section(name).map(Section::text)
    }

    /// A section's trimmed text, which is empty where there is none.
    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default().trim()
    }

    /// What was printed outside the sections.
    pub(super) fn text(&self) -> &str {
        self.get("")
    }

    /// The words of each line of a section.
    pub fn rows<'a>(&'a self, name: &str) -> impl Iterator<Item = Vec<&'a str>> + use<'a> {
        self.get(name).lines().map(|line| line.split_whitespace().collect())
    }

    /// The script's own sections, by name.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self.sections.iter().filter(|section| !["", "end"].contains(&section.name.as_str()));
        own.map(|section| (section.name.as_str(), section.text()))
    }

    /// The sections named `KIND ARGUMENT`, by argument.
    pub fn each<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.all().filter_map(move |(name, text)| Some((name.strip_prefix(kind)?.strip_prefix(' ')?, text)))
    }
}

/// The word after `key`, as `ip` prints its settings.
pub fn after<'a>(words: &[&'a str], key: &str) -> Option<&'a str> {
    words.windows(2).find(|pair| pair[0] == key).map(|pair| pair[1])
}

/// The value of `KEY=value` among lines, without quotes.
pub fn setting<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let value = text.lines().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='))?;
    Some(value.trim_matches(['"', '\'']))
}
