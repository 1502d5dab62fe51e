//! What the install leaves out, and which variables or defaults ask for it.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::topics::Topic;
use crate::finding::{Finding, Id, Location};

/// What is at stake when something is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Concern {
    Feature,
    Data,
    Security,
}

impl Concern {
    pub fn needs_consent(self) -> bool {
        self != Self::Feature
    }
}

/// A variable, a part of one, or a default that has no effect.
#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// A variable, a `[group]`, or a default that no variable sets.
    pub name: String,
    /// Where the rest of the variable may be carried over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// The value that counts where the inventory has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    #[serde(skip)]
    pub(super) topic: Topic,
    #[serde(skip)]
    pub(super) concern: Concern,
}

impl Cause {
    pub(super) fn written(name: &str, at: &Location, topic: Topic, concern: Concern) -> Self {
        Self { name: name.to_owned(), part: None, default: None, location: Some(at.clone()), topic, concern }
    }

    pub(super) fn by_default(name: &str, value: &'static str, topic: Topic, concern: Concern) -> Self {
        Self { name: name.to_owned(), part: None, default: Some(value), location: None, topic, concern }
    }

    /// It stays the same when the wording changes, a line moves, or a default is written out.
    pub fn key(&self) -> String {
        let part = self.part.as_ref().map(|part| format!(":{part}")).unwrap_or_default();
        format!("{}:{}{part}", self.topic.key, self.name)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(part) = &self.part {
            write!(f, "`{part}` of ")?;
        }
        f.write_str(&self.name)?;
        self.default.iter().try_for_each(|value| write!(f, " is {value} by default"))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Loss {
    pub key: &'static str,
    pub what: &'static str,
    pub concern: Concern,
    pub instead: &'static str,
    pub causes: Vec<Cause>,
}

/// The gravest first.
pub(super) fn group(causes: &[Cause]) -> Vec<Loss> {
    let mut losses = IndexMap::new();
    for cause in causes {
        let (Topic { key, what, instead, .. }, concern) = (cause.topic, cause.concern);
        let loss = losses.entry((key, concern)).or_insert(Loss { key, what, concern, instead, causes: Vec::new() });
        loss.causes.push(cause.clone());
    }
    let mut losses: Vec<Loss> = losses.into_values().collect();
    losses.sort_by_key(|loss| std::cmp::Reverse(loss.concern));
    losses
}

impl Loss {
    /// For a loss that needs consent.
    pub fn finding(&self) -> Finding {
        let placed = |cause: &Cause| cause.location.as_ref().map_or(cause.to_string(), |at| format!("{cause} at {at}"));
        let id =
            if self.concern == Concern::Security { Id::InventoryIgnoredSecurity } else { Id::InventoryIgnoredData };
        Finding::warning(id, format!("the install leaves out {}", self.what))
            .at(self.causes.iter().find_map(|cause| cause.location.clone()))
            .evidence(self.causes.iter().map(placed))
            .fix(self.instead)
    }
}
