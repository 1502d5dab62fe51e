//! Reads text of any form and size into evidence, a window at a time.

mod describe;
mod described_pod;
mod harvest;
mod json;
mod rows;
mod text;
mod yaml;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::Evidence;
use super::log::Source;
use super::object::regex;

/// No more text than this is held at once. An object that is larger is read in parts.
const WINDOW: usize = 2 << 20;

/// Reads one file. Its path tells whose log it may be.
pub struct Reader<'a> {
    text: text::Text<'a>,
    pending: String,
    decoder: encoding_rs::Decoder,
}

impl<'a> Reader<'a> {
    pub fn new(evidence: &'a mut Evidence, path: &str) -> Self {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let source = match path.split('/').collect::<Vec<_>>()[..] {
            ["pods", namespace, pod, file] => Source::Container {
                namespace: namespace.to_owned(),
                pod: pod.to_owned(),
                container: file.split('.').next().unwrap_or(file).to_owned(),
                is_previous: file.ends_with(".previous.log"),
            },
            ["hosts", host, "journal", file] => {
                Source::Unit { host: host.to_owned(), name: file.trim_end_matches(".log").to_owned() }
            }
            _ => Source::Text { hints: hints(path), folder: folder.to_owned() },
        };
        Self { text: text::Text::new(evidence, source, path, folder), pending: String::new(), decoder: encoding_rs::UTF_8.new_decoder() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(WINDOW / 4) {
            self.decode(part, false);
            if self.pending.len() >= WINDOW {
                self.read_up_to(cut(self.pending.as_bytes()));
            }
        }
    }

    pub fn finish(mut self) {
        self.decode(&[], true);
        self.read_up_to(self.pending.len());
        self.text.finish();
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool) {
        self.pending.reserve(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(WINDOW));
        let _ = self.decoder.decode_to_string(bytes, &mut self.pending, is_last);
    }

    fn read_up_to(&mut self, end: usize) {
        self.text.read(&tidy(&self.pending[..end]));
        self.pending.drain(..end);
    }
}

/// The words of a path that may name a pod, its namespace or its container.
fn hints(path: &str) -> Vec<String> {
    let mut stem = path;
    for suffix in [".gz", ".log", ".txt", ".previous", "-previous", "-logs", "-log"] {
        stem = stem.strip_suffix(suffix).unwrap_or(stem);
    }
    let words = stem.rsplit('/').take(6).flat_map(|part| part.split('_'));
    words.filter(|word| !word.is_empty() && *word != "-").map(str::to_owned).collect()
}

/// Where to end a full window: before its second half's last least indented line, which begins an object.
fn cut(window: &[u8]) -> usize {
    let half = window.len() / 2;
    let mut best: Option<(usize, usize)> = None;
    let mut start = window.len();
    for line in window[half..].rsplit(|byte| *byte == b'\n') {
        start -= line.len();
        let indent = line.iter().take_while(|byte| **byte == b' ').count();
        let opens = !matches!(line.get(indent), None | Some(b'}' | b']' | b'\r'));
        if start > half && opens && best.is_none_or(|(least, _)| indent < least) {
            best = Some((indent, start));
        }
        if matches!(best, Some((0, _))) {
            break;
        }
        start = start.saturating_sub(1);
    }
    let next_item = || {
        let opens = |bytes: &[u8]| bytes.starts_with(b",{\"apiVersion\"") || bytes.starts_with(b",{\"metadata\"");
        (half..window.len())
            .rev()
            .find(|index| window[*index] == b',' && opens(&window[*index..]))
            .map(|index| index + 1)
    };
    best.map(|(_, start)| start).or_else(next_item).unwrap_or(window.len())
}

/// Undoes what terminals, editors and Markdown do to text.
fn tidy(text: &str) -> Cow<'_, str> {
    static NOISE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\r\n?|\x1b\[[0-9;]*m|\u{feff}|\u{a0}|```+|(?m:^~~~+[a-z]*$)"));
    static QUOTING: LazyLock<Regex> = LazyLock::new(|| regex(r"\n(?:> ?)+"));
    let text = NOISE.replace_all(text, |found: &regex::Captures| match found[0].as_bytes()[0] {
        b'\r' => "\n",
        b'`' | b'~' => "\n```\n",
        0xc2 => " ",
        _ => "",
    });
    if !text.starts_with('>') && !QUOTING.is_match(&text) {
        return text;
    }
    Cow::Owned(QUOTING.replace_all(&format!("\n{text}"), "\n").into_owned())
}

/// The first line and the rest.
fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn indent_of(line: &str) -> usize {
    line.chars()
        .map_while(|c| [(' ', 1), ('\t', 8)].iter().find(|(space, _)| *space == c).map(|(_, width)| width))
        .sum()
}
