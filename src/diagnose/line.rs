//! One line of a log, made fit to match and to quote.

use std::sync::LazyLock;

use regex::Regex;

use super::object::regex;

pub(super) const LONGEST_QUOTE: usize = 400;

/// What the container runtime, `kubectl logs --prefix` and syslog put before a program's own line.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let iso = r"\d{4}-\d\d-\d\dT[\d:.,]+(?:Z|[+-][\d:]+)";
    let sender = r"[\w.-]+ [\w.@/()-]+(?:\[\d+\])?:";
    let syslog = r"[A-Za-z]{3} +\d+ [\d:.]{8,}";
    regex(&format!(
        r"(?-u)^(?:\[pod/[!-~]+\] )?(?:{iso} std(?:out|err) [FP] |{syslog} {sender} |{iso} [\w.-]+ [\w.@/()-]+\[\d+\]: |{iso} )?"
    ))
});

pub(super) fn without_prefix(line: &str) -> &str {
    &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..]
}

/// Keeps both ends of a long line: an error's subject comes first and its root cause last.
pub(super) fn shorten(line: &str) -> String {
    if line.len() <= LONGEST_QUOTE {
        return line.to_owned();
    }
    let head = &line[..line.floor_char_boundary(LONGEST_QUOTE * 2 / 5)];
    let tail = &line[line.ceil_char_boundary(line.len() - LONGEST_QUOTE * 3 / 5)..];
    // Cut between words, so that no secret is parted from the label by which it is redacted.
    let head = head.rsplit_once(' ').map_or("", |(words, _)| words);
    let tail = tail.splitn(3, ' ').nth(2).unwrap_or_default();
    format!("{head} … {tail}")
}
