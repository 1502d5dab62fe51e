//! A Kubernetes object, of which any part may be missing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::{Rfc2822, Rfc3339};

use crate::kube;

/// How much of an object its source showed. A fuller form replaces a lesser one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Form {
    /// Only named, by an event.
    Mention,
    Row,
    Described,
    Whole,
}

#[derive(Clone, Debug)]
pub(super) struct Object {
    pub value: Value,
    pub form: Form,
    /// The directory of the file that it came from.
    pub directory: String,
}

impl Object {
    pub fn kind(&self) -> &str {
        self.value.text("/kind")
    }

    pub fn name(&self) -> &str {
        self.value.text("/metadata/name")
    }

    pub fn namespace(&self) -> &str {
        self.value.text("/metadata/namespace")
    }

    pub fn title(&self) -> String {
        title(self.namespace(), self.name())
    }

    pub fn condition(&self, kind: &str) -> Option<&Value> {
        kube::readiness::condition(&self.value, kind)
    }

    pub fn true_condition(&self, kind: &str) -> Option<&Value> {
        self.condition(kind).filter(|condition| condition["status"] == "True")
    }

    /// Whether a pod's first container is ready, where that is shown.
    pub fn is_ready(&self) -> Option<bool> {
        self.value.flag("/status/containerStatuses/0/ready")
    }

    /// The name that a pod shares with its replicas.
    pub fn workload(&self) -> &str {
        static GENERATED: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(-[bcdfghj-np-tv-z2-9]{6,10})?-[bcdfghj-np-tv-z24-9]{5}$"));
        match self.value.text("/metadata/ownerReferences/0/kind") {
            "DaemonSet" | "StatefulSet" | "Job" => self.value.text("/metadata/ownerReferences/0/name"),
            _ => GENERATED.find(self.name()).map_or(self.name(), |suffix| &self.name()[..suffix.start()]),
        }
    }
}

/// `namespace/name`, or as much of it as is known.
pub(super) fn title(namespace: &str, name: &str) -> String {
    match (namespace, name) {
        (_, "") => "(name not shown)".to_owned(),
        ("", _) => name.to_owned(),
        _ => format!("{namespace}/{name}"),
    }
}

/// Pasted text often leaves the namespace out, and an unknown one matches any.
pub(super) fn may_be_same(a: &str, b: &str) -> bool {
    a == b || a.is_empty() || b.is_empty()
}

pub(super) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Fields by JSON pointer. Pasted forms give numbers and booleans as text.
pub(super) trait Fields {
    fn text(&self, pointer: &str) -> &str;
    fn items(&self, pointer: &str) -> &[Value];
    fn number(&self, pointer: &str) -> Option<i64>;
    fn flag(&self, pointer: &str) -> Option<bool>;
    fn has(&self, pointer: &str) -> bool;

    /// The text, unless it is empty.
    fn filled(&self, pointer: &str) -> Option<&str> {
        Some(self.text(pointer)).filter(|text| !text.is_empty())
    }

    /// Seconds since 1970.
    fn time(&self, pointer: &str) -> Option<i64> {
        let text = self.text(pointer);
        let time = OffsetDateTime::parse(text, &Rfc3339).or_else(|_| OffsetDateTime::parse(text, &Rfc2822));
        time.ok().map(OffsetDateTime::unix_timestamp)
    }
}

impl Fields for Value {
    fn text(&self, pointer: &str) -> &str {
        kube::text_at(self, pointer)
    }

    fn items(&self, pointer: &str) -> &[Value] {
        kube::items(self, pointer)
    }

    fn number(&self, pointer: &str) -> Option<i64> {
        let number = self.pointer(pointer)?.as_f64().or_else(|| self.text(pointer).parse().ok())? as i64;
        // No real count is larger, and products of such cannot overflow.
        Some(number.clamp(-1_000_000_000, 1_000_000_000))
    }

    fn flag(&self, pointer: &str) -> Option<bool> {
        self.pointer(pointer)?.as_bool().or_else(|| self.text(pointer).to_ascii_lowercase().parse().ok())
    }

    fn has(&self, pointer: &str) -> bool {
        self.pointer(pointer).is_some_and(|value| !value.is_null())
    }
}
