//! One namespace's OLM objects, and what they complain of.

use crate::diagnose::Evidence;
use crate::diagnose::log::{Hit, Log};
use crate::diagnose::object::{Fields, Object};
use crate::finding::Id;

pub(super) const KINDS: [&str; 4] = ["Subscription", "InstallPlan", "ClusterServiceVersion", "OperatorGroup"];

/// OLM's objects in one namespace.
pub(super) struct Namespace<'a> {
    pub name: &'a str,
    pub evidence: &'a Evidence,
    /// What the objects complain of, as one log.
    pub(super) complaints: Log,
    pub(super) fragments_belong: bool,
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
        self.all("Subscription")
            .filter(|subscription| subscription.value.has("/status") && !is_installed(subscription))
            .collect()
    }

    pub fn title(&self) -> String {
        if self.name.is_empty() { "the namespace".to_owned() } else { format!("namespace {}", self.name) }
    }
}

pub(super) fn is_installed(subscription: &Object) -> bool {
    let status = &subscription.value["status"];
    status.has("/installedCSV") && complaints(subscription).is_empty()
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
    current
        .map(|(_, condition)| condition.text("/message"))
        .chain([status.text("/message")])
        .filter(|text| !text.is_empty())
        .collect()
}
