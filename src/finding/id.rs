//! Every finding id. `build.rs` makes them from the entries of `docs/checks.md`: `dns.api-name` is `Id::DnsApiName`.

use std::fmt;

use serde::{Deserialize, Serialize};

/// When an id is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Within it, a fault with an earlier id tends to cause those with later ones.
    Preflight,
    /// Each is the name of its step, with a dot for the slash.
    Verify,
    Diagnosis,
    Inventory,
    Command,
}

pub struct Explanation {
    pub id: &'static str,
    stage: Stage,
    /// The heading that it is listed under.
    pub group: &'static str,
    pub title: &'static str,
    pub explanation: &'static str,
    pub fix: &'static str,
}

macro_rules! ids {
    ($($variant:ident $stage:ident $id:literal $group:literal $title:literal $explanation:literal $fix:literal;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum Id {
            $($variant,)*
            /// That of a site's own rule, or of a later release.
            Other(String),
        }

        pub static EXPLANATIONS: &[Explanation] = &[$(Explanation {
            id: $id, stage: Stage::$stage, group: $group, title: $title, explanation: $explanation, fix: $fix,
        },)*];

        impl Id {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $id,)*
                    Self::Other(text) => text,
                }
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/ids.rs"));

impl Id {
    pub fn explanation(&self) -> Option<&'static Explanation> {
        EXPLANATIONS.iter().find(|entry| entry.id == self.as_str())
    }

    pub fn stage(&self) -> Option<Stage> {
        self.explanation().map(|entry| entry.stage)
    }

    pub fn title(&self) -> &'static str {
        self.explanation().map_or("", |entry| entry.title)
    }

    pub fn fix(&self) -> &'static str {
        self.explanation().map_or("", |entry| entry.fix)
    }

    /// The part before the dot, such as `etcd`.
    pub fn topic(&self) -> &str {
        self.as_str().split('.').next().unwrap_or_default()
    }
}

impl From<String> for Id {
    fn from(text: String) -> Self {
        Self::ALL.iter().find(|id| id.as_str() == text).cloned().unwrap_or(Self::Other(text))
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// For tests, which hold ids to their published spelling.
impl PartialEq<&str> for Id {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == *text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_fix_has_something_to_type_or_set() {
        let vague = EXPLANATIONS.iter().filter(|entry| !entry.fix.contains('`')).map(|entry| entry.id);
        assert_eq!(vague.collect::<Vec<_>>(), [""; 0]);
    }
}
