//! CatalogSources that OLM cannot query.

use crate::diagnose::Evidence;
use crate::diagnose::lead::{Depth, Lead, Subject};
use crate::diagnose::line::shorten;
use crate::diagnose::object::{Fields, Object, may_be_same, title};
use crate::finding::{Finding, Id};

pub(super) fn catalog_subject(name: &str) -> Subject {
    Subject::Object(format!("CatalogSource {name}"))
}

pub(super) fn leads(evidence: &Evidence) -> Vec<Lead> {
    let mut down: Vec<(&str, &str, String)> = Vec::new();
    for catalog in evidence.of_kind("CatalogSource") {
        let status = &catalog.value["status"];
        let said = [status.text("/connectionState/lastObservedState"), status.text("/message")];
        if !matches!(said, ["READY" | "IDLE", _] | ["", ""]) {
            let state = shorten(format!("its state is {} {}", said[0], said[1]).trim());
            down.push((catalog.namespace(), catalog.name(), state));
        }
    }
    for subscription in evidence.of_kind("Subscription") {
        let Some(unhealthy) = subscription.true_condition("CatalogSourcesUnhealthy") else { continue };
        let (namespace, name) =
            (subscription.value.text("/spec/sourceNamespace"), subscription.value.text("/spec/source"));
        let is_known = evidence.find("CatalogSource", namespace, name).is_some()
            || down.iter().any(|(_, known, _)| *known == name);
        if !is_known && (down.is_empty() || unhealthy.text("/message").contains("missing")) {
            down.push((namespace, name, shorten(unhealthy.text("/message"))));
        }
    }
    let lead = |(namespace, name, said): (&str, &str, String)| {
        let serves = |pod: &&Object| {
            may_be_same(pod.namespace(), namespace)
                && (pod.value["metadata"]["labels"]["olm.catalogSource"] == name || pod.workload() == name)
        };
        let state = if said.contains("missing") { "does not exist" } else { "is not READY" };
        let message = format!("CatalogSource {} {state}", title(namespace, name));
        let finding = Finding::error(Id::OlmCatalogUnhealthy, message).evidence([said]);
        let fix = finding.fix.replace("NAME", if name.is_empty() { "NAME" } else { name });
        let pods = evidence.of_kind("Pod").filter(serves).map(Subject::pod);
        Lead::new(Depth::Object, finding.fix(fix))
            .about([catalog_subject(name), Subject::Object(name.to_owned())])
            .caused_by(pods)
    };
    down.into_iter().map(lead).collect()
}
