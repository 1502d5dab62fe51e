//! One namespace's OLM objects, and what they complain of.

use crate::diagnose::Evidence;
use crate::diagnose::log::{Hit, Log};
use crate::diagnose::object::{Fields, Object};
use crate::finding::Id;

/// OLM's objects in one namespace.
pub(super) struct Namespace<'a> {
    pub name: &'a str,
    pub evidence: &'a Evidence,
    /// What the objects complain of, as one log.
    pub complaints: Log,
    pub fragments_belong: bool,
}

impl<'a> Namespace<'a> {
    pub fn all(&self, kind: &'a str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let (name, fragments_belong) = (self.name, self.fragments_belong);
        let is_here =
            move |object: &&Object| object.namespace() == name || (object.namespace().is_empty() && fragments_belong);
        self.evidence.of_kind(kind).filter(is_here)
    }

    pub fn complaint(&self, id: Id) -> Option<&Hit> {
        self.complaints.hits.iter().find(|hit| hit.pattern.id == id)
    }

    /// The Subscriptions that OLM has seen and not installed.
    pub fn waiting(&self) -> Vec<&'a Object> {
        let waits = |subscription: &&Object| subscription.value.has("/status") && !is_installed(subscription);
        self.all("Subscription").filter(waits).collect()
    }

    pub fn title(&self) -> String {
        if self.name.is_empty() { "the namespace".to_owned() } else { format!("namespace {}", self.name) }
    }
}

pub(super) fn is_installed(subscription: &Object) -> bool {
    subscription.value.has("/status/installedCSV") && complaints(subscription).is_empty()
}

/// Whether the Subscriptions show that whatever a log complained of is over.
pub(super) fn all_are_installed(evidence: &Evidence) -> bool {
    let mut subscriptions = evidence.of_kind("Subscription").peekable();
    (subscriptions.peek().is_some() || evidence.lists_all("Subscription")) && subscriptions.all(is_installed)
}

/// The messages that hold now. A ClusterServiceVersion's conditions are its history.
pub(super) fn complaints(object: &Object) -> Vec<&str> {
    let status = &object.value["status"];
    if matches!(status.text("/phase"), "Succeeded" | "Complete") {
        return Vec::new();
    }
    let conditions = status.items("/conditions");
    let current = conditions.iter().enumerate().filter(|(index, condition)| match condition.text("/type") {
        "" => index + 1 == conditions.len(),
        "Installed" => condition["status"] != "True",
        "CatalogSourcesUnhealthy" | "BundleUnpacking" | "Deprecated" | "PackageDeprecated" | "ChannelDeprecated" => {
            false
        }
        _ => condition["status"] == "True",
    });
    current.filter_map(|(_, condition)| condition.filled("/message")).chain(status.filled("/message")).collect()
}
