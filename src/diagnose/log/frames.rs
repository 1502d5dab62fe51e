//! Stack frames, and which of them is to blame.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnose::line::shorten;
use crate::diagnose::object::regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Go,
    Rust,
    Java,
    Python,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: String,
    /// `file:line`.
    pub place: String,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Of `github.com/org/repo/pkg.Function`, the file's path tells all but the last part.
        match self.function.rsplit('/').next().unwrap_or_default() {
            "" => f.write_str(&self.place),
            function => write!(f, "{function} ({})", self.place),
        }
    }
}

static GO: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?P<file>\S+\.(?:go|s)):(?P<line>\d+)(?: \+0x| fp=|[`\x22,]*$)"));
static RUST: LazyLock<Regex> = LazyLock::new(|| regex(r"^at (?P<file>\S+\.rs):(?P<line>\d+)"));
static JAVA: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^at (?P<function>[^\s(]+)\((?P<file>[^:)]+)(?::(?P<line>\d+))?\)"));
static PYTHON: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^File \\?"(?P<file>[^"]+?)\\?", line (?P<line>\d+)(?:, in (?P<function>\S+))?"#));

/// Runtimes, crash handlers, and loggers that panic on their caller's behalf. Matched on `function place`.
static MACHINERY: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"^(?:runtime[./]|internal/|panic |log\.)|/src/runtime/|/pkg/util/runtime/|go\.uber\.org/zap|sirupsen/logrus|k8s\.io/klog",
        r"|/rustc/|(?:^| )library/(?:core|std|alloc)/",
        r"|^(?:java|javax|jdk|sun|com\.sun|kotlin|scala)\.",
        r"|<frozen |/lib(?:64)?/python[\d.]+/(?:[^sd]|s[^i]|d[^i])",
    ))
});
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"/pkg/mod/|/vendor/|/usr/(?:local|lib)/go(?:lang)?/src/|\.cargo/registry|(?:site|dist)-packages/")
});

pub(super) fn parse(language: Language, line: &str, previous: &str) -> Option<Frame> {
    let (pattern, named_before) = match language {
        // The arguments are in the last pair of brackets.
        Language::Go => (&GO, previous.strip_suffix(')').and_then(|call| Some(call.rsplit_once('(')?.0))),
        Language::Rust => (&RUST, previous.split_once(": ").map(|(_, function)| function)),
        Language::Java => (&JAVA, None),
        Language::Python => (&PYTHON, None),
    };
    let found = pattern.captures(line)?;
    let function = found.name("function").map(|name| name.as_str()).or(named_before).unwrap_or_default();
    let line = found.name("line").map(|line| format!(":{}", line.as_str())).unwrap_or_default();
    Some(Frame { function: shorten(function), place: shorten(&format!("{}{line}", &found["file"])) })
}

/// The first frame outside the machinery, and the program's own first frame where that is another.
pub(super) fn blame(language: Language, mut frames: Vec<Frame>) -> (Option<Frame>, Option<Frame>) {
    if language == Language::Python {
        frames.reverse();
    }
    // Above the last `panic` are deferred functions that caught it and raised it again.
    let raised = frames.iter().rposition(|frame| frame.function == "panic" || frame.place.contains("runtime/panic.go"));
    let mut outside = frames
        .into_iter()
        .skip(raised.unwrap_or(0))
        .filter(|frame| !MACHINERY.is_match(&format!("{} {}", frame.function, frame.place)));
    let first = outside.next();
    let is_library = |frame: &Frame| LIBRARY.is_match(&frame.place);
    let caller =
        first.as_ref().filter(|frame| is_library(frame)).and_then(|_| outside.find(|frame| !is_library(frame)));
    (first, caller)
}
