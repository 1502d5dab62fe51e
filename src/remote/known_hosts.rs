//! The known_hosts format of sshd(8): hashed names, wildcards, negation, ports and markers.

use std::path::Path;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use russh::keys::PublicKey;

use crate::finding::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    Plain,
    Authority,
    Revoked,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub marker: Marker,
    pub key: PublicKey,
    /// Which of the names that were asked for the line is about.
    pub name: String,
    pub location: Location,
}

/// The lines about any of `names`. As in ssh, a line that cannot be read is passed over.
pub fn entries(file: &Path, text: &str, names: &[String]) -> Vec<Entry> {
    let mut found = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (marker, patterns, key) = match words[..] {
            ["@cert-authority", patterns, _, key, ..] => (Marker::Authority, patterns, key),
            ["@revoked", patterns, _, key, ..] => (Marker::Revoked, patterns, key),
            [patterns, _, key, ..] if !patterns.starts_with(['#', '@']) => (Marker::Plain, patterns, key),
            _ => continue,
        };
        for name in names.iter().filter(|name| covers(patterns, name)) {
            if let Some(key) = BASE64.decode(key).ok().and_then(|key| PublicKey::from_bytes(&key).ok()) {
                let location = Location { file: file.display().to_string(), line: index + 1 };
                found.push(Entry { marker, key, name: name.clone(), location });
            }
        }
    }
    found
}

/// How a host is written in the file.
pub fn name(host: &str, port: u16) -> String {
    let host = host.to_lowercase();
    if port == 22 { host } else { format!("[{host}]:{port}") }
}

pub fn hashed(name: &str, salt: &[u8]) -> String {
    let digest = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), name.as_bytes());
    format!("|1|{}|{}", BASE64.encode(salt), BASE64.encode(digest))
}

fn covers(patterns: &str, name: &str) -> bool {
    if let Some((salt, _)) = patterns.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
        return BASE64.decode(salt).is_ok_and(|salt| hashed(name, &salt) == patterns);
    }
    let excluded = patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(|not| matches(not, name));
    !excluded && patterns.split(',').any(|pattern| matches(pattern, name))
}

/// `*` is any text and `?` any one character.
pub fn matches(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatch::new_case_insensitive(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_openssh() {
        for (patterns, name, expected) in [
            ("a.test,b.test", "b.test", true),
            ("*.Lab.test", "node1.lab.test", true),
            ("*.lab.test", "lab.test", false),
            ("node?.*.test", "node1.a.b.test", true),
            ("node?", "node12", false),
            ("*.test,!db.test", "db.test", false),
            ("!db.test", "web.test", false),
            ("a.test", "[a.test]:2222", false),
            ("[*.test]:2222", "[a.test]:2222", true),
            ("|1|not base64|x", "a.test", false),
        ] {
            assert_eq!(covers(patterns, name), expected, "{patterns} against {name}");
        }
    }

    #[test]
    fn odd_lines_do_not_hide_good_ones() {
        let key = format!(
            "ssh-ed25519 {}",
            BASE64.encode([b"\0\0\0\x0bssh-ed25519\0\0\0\x20".as_slice(), &[7; 32]].concat())
        );
        let text = format!("# a {key}\r\n\r\na ssh-rsa ???\r\n@new a {key}\r\n  a\t{key} note\r\n@revoked * {key}");
        let found = entries(Path::new("f"), &text, &["a".to_owned()]);
        let seen: Vec<_> = found.iter().map(|entry| (entry.marker, entry.location.line)).collect();
        assert_eq!(seen, [(Marker::Plain, 5), (Marker::Revoked, 6)]);
    }
}
