//! Version numbers, as inventories write them and programs report them.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use semver::Version;
use serde::Deserialize;

/// Such as 1.36.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Minor(pub u64, pub u64);

impl Minor {
    pub fn of(version: &Version) -> Self {
        Self(version.major, version.minor)
    }

    pub fn next(self) -> Self {
        Self(self.0, self.1.saturating_add(1))
    }
}

impl FromStr for Minor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let version = Version::parse(&format!("{text}.0")).ok().filter(|it| it.pre.is_empty() && it.build.is_empty());
        version.as_ref().map(Self::of).ok_or("expected a minor version such as \"1.36\"")
    }
}

impl TryFrom<String> for Minor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The first three numbers in what a component reports, such as `v1.34.3+build` or `containerd://1.7.24~ds1`.
pub fn reported(said: &str) -> Option<Version> {
    static NUMBERS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[0-9]+\.[0-9]+\.[0-9]+").ok());
    NUMBERS.as_ref()?.find(said)?.as_str().parse().ok()
}

/// What a component reports, as an inventory would name it.
pub fn plain(said: &str) -> String {
    reported(said).map_or(said.to_owned(), |version| version.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_programs_way_of_saying_its_version_is_read() {
        for (said, version) in [
            ("Kubernetes v1.36.2+abc", "1.36.2"),
            ("containerd://1.7.24~ds1", "1.7.24"),
            ("containerd github.com/containerd/containerd/v2 v2.3.4 ", "2.3.4"),
            ("etcd Version: 3.6.14\nGo Version: go1.25.3", "3.6.14"),
        ] {
            assert_eq!(plain(said), version);
        }
        assert_eq!(["1.9", "1", "1.36.2", "1.2.3-rc"].map(|it| it.parse().ok()), [Some(Minor(1, 9)), None, None, None]);
    }
}
