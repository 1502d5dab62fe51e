//! Image names, completed as container runtimes complete them.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use crate::artifacts::digest::Sha256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub registry: String,
    pub repository: String,
    pub(super) version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Version {
    Tag(String),
    Digest(Sha256),
}

pub(super) fn parse_digest(digest: &str) -> Result<Sha256> {
    digest.strip_prefix("sha256:").context("only SHA-256 digests are supported")?.to_owned().try_into()
}

impl Reference {
    /// Unless told otherwise, the kubelet pulls such an image even when it has it.
    pub fn is_latest(&self) -> bool {
        self.tag() == Some("latest")
    }

    pub(crate) fn tag(&self) -> Option<&str> {
        if let Version::Tag(tag) = &self.version { Some(tag) } else { None }
    }
}

impl FromStr for Reference {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
        let (registry, repository) = match name.split_once('/') {
            Some(("index.docker.io", rest)) => ("docker.io", rest),
            Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => (first, rest),
            _ => ("docker.io", name),
        };
        let is_word = |word: &str, more: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        ensure!(
            is_word(registry, ".-:")
                && is_word(tag, "._-")
                && repository.split('/').all(|part| is_word(part, "._-") && part == part.to_lowercase()),
            "`{text}` is not an image name such as registry.example.com/team/app:1.2"
        );
        let library = if registry == "docker.io" && !repository.contains('/') { "library/" } else { "" };
        let version = match digest {
            Some(digest) => Version::Digest(parse_digest(digest).with_context(|| format!("`{text}`"))?),
            None => Version::Tag(tag.to_owned()),
        };
        Ok(Self { registry: registry.to_owned(), repository: format!("{library}{repository}"), version })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => f.write_str(tag),
            Self::Digest(sha256) => write!(f, "sha256:{sha256}"),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if matches!(self.version, Version::Tag(_)) { ':' } else { '@' };
        write!(f, "{}/{}{mark}{}", self.registry, self.repository, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_completed() {
        let digest = format!("@sha256:{}", Sha256::of(""));
        for (short, full) in [
            ("busybox", "docker.io/library/busybox:latest"),
            ("team/app:1", "docker.io/team/app:1"),
            ("index.docker.io/nginx:1.2", "docker.io/library/nginx:1.2"),
            ("localhost:5000/app", "localhost:5000/app:latest"),
            (&format!("quay.io/a/b:1{digest}"), &format!("quay.io/a/b{digest}")),
        ] {
            assert_eq!(short.parse::<Reference>().unwrap().to_string(), full);
        }
    }

    #[test]
    fn what_would_change_a_url_is_refused() {
        for bad in ["", "a/../b", "a.io/b?c", "App", "a:", "a@sha256:12", "https://a.io/b", "a b", "{{ image }}"] {
            assert!(bad.parse::<Reference>().is_err(), "{bad}");
        }
    }
}
