//! A namespace needs exactly one OperatorGroup that OLM can use.

use serde_json::Value;

use super::olm_namespace::Namespace;
use crate::diagnose::lead::{Depth, Lead, from_hit};
use crate::diagnose::object::{Fields, Form, Object, may_be_same};
use crate::finding::{Finding, Id};
use crate::text::list;

pub(super) fn lead(namespace: &Namespace) -> Option<Lead> {
    // A manifest in a report is not a group that exists.
    let exists =
        |group: &&Object| group.form != Form::Whole || group.value.has("/status") || group.value.has("/metadata/uid");
    let groups: Vec<&Object> = namespace.all("OperatorGroup").filter(exists).collect();
    let finding =
        several(namespace, &groups).or_else(|| without_account(namespace)).or_else(|| none(namespace, &groups))?;
    let waiting: Vec<String> = namespace.waiting().iter().map(|subscription| subscription.title()).collect();
    let waiting = (!waiting.is_empty()).then(|| format!("not installed: Subscription {}", list(&waiting, 8)));
    Some(Lead::new(Depth::Object, finding.evidence(waiting)))
}

/// A Subscription that OLM has looked at, and for which it has made no plan.
pub(super) fn silent<'a>(namespace: &Namespace<'a>) -> Option<&'a Object> {
    let has_no_plan = |subscription: &&Object| {
        let status = &subscription.value["status"];
        let says_more = |said: &Value| said["type"] != "CatalogSourcesUnhealthy" && said["status"] == "True";
        status.has("/catalogHealth")
            && !status.items("/conditions").iter().any(says_more)
            && ["/installPlanRef", "/installplan", "/currentCSV"].iter().all(|field| !status.has(field))
    };
    namespace.waiting().into_iter().find(has_no_plan)
}

fn several(namespace: &Namespace, groups: &[&Object]) -> Option<Finding> {
    const ID: Id = Id::OlmMultipleOperatorGroups;
    let complaint = namespace.complaint(ID);
    if groups.len() < 2 || (namespace.name.is_empty() && groups.iter().any(|group| group.name().is_empty())) {
        return complaint.filter(|_| !namespace.evidence.lists_all("OperatorGroup")).map(|hit| Finding {
            message: format!("{} has more than one OperatorGroup, and OLM needs exactly one", namespace.title()),
            ..from_hit(hit)
        });
    }
    let names = list(groups.iter().map(|group| group.name()), 8);
    let message =
        format!("{} has {} OperatorGroups ({names}), and OLM needs exactly one", namespace.title(), groups.len());
    let fix = format!("Delete all but one of {names}.");
    Some(Finding::error(ID, message).evidence(complaint.map(|hit| hit.line.clone())).fix(fix))
}

fn without_account(namespace: &Namespace) -> Option<Finding> {
    const ID: Id = Id::OlmMissingServiceAccount;
    let misleading = namespace.complaint(Id::OlmNoOperatorGroup);
    let lacks_account = |group: &&Object| {
        let account = group.value.text("/spec/serviceAccountName");
        let is_said = group.true_condition("OperatorGroupServiceAccount").is_some();
        let is_found = group.value.has("/status/serviceAccountRef")
            || namespace.all("ServiceAccount").any(|found| found.name() == account);
        let is_shown =
            misleading.is_some() || namespace.complaint(ID).is_some() || namespace.evidence.lists_all("ServiceAccount");
        !is_found && (is_said || (!account.is_empty() && is_shown))
    };
    let Some(group) = namespace.all("OperatorGroup").find(lacks_account) else {
        return namespace.complaint(ID).map(from_hit);
    };
    let said = group.condition("OperatorGroupServiceAccount").map(|missing| missing.text("/message"));
    let account = group.value.filled("/spec/serviceAccountName");
    let account = account.or(said.and_then(|said| said.split(' ').nth(1))).unwrap_or_default();
    let message = format!("OperatorGroup {} names the ServiceAccount {account}, which does not exist", group.title());
    let fix = format!(
        "Create the ServiceAccount {account} with the rights that the operator needs, or remove spec.serviceAccountName from the group."
    );
    let misleading = misleading.map(|hit| format!("OLM's \"{}\" misleads: it ignores this group", hit.line));
    Some(Finding::error(ID, message).evidence(said).evidence(misleading).fix(fix))
}

fn none(namespace: &Namespace, groups: &[&Object]) -> Option<Finding> {
    const ID: Id = Id::OlmNoOperatorGroup;
    let (evidence, complaint, place) = (namespace.evidence, namespace.complaint(ID), namespace.title());
    if let Some(group) = groups.first() {
        let message = format!(
            "OLM found no OperatorGroup in {place} when it made its plan, though {} is there now",
            group.title()
        );
        let fix = "If the plan stays as it is, delete it and the Subscription, and subscribe again.";
        return complaint.map(|hit| Finding::warning(ID, message).evidence([&hit.line]).fix(fix));
    }
    // A listing of several kinds would have shown a group. A Subscription alone shows nothing.
    let is_listed = evidence.lists_all("OperatorGroup")
        || evidence.without_groups.iter().any(|name| may_be_same(name, namespace.name))
        || namespace.all("ServiceAccount").any(|account| account.value.has("/metadata/uid"))
        || evidence.of_kind("OperatorGroup").any(|group| group.form == Form::Row);
    let seen = match complaint {
        Some(hit) if is_listed => hit.line.as_str(),
        Some(hit) => {
            let message = format!("OLM found no usable OperatorGroup in {place}");
            return Some(Finding { message, ..from_hit(hit) });
        }
        None if is_listed && silent(namespace).is_some() => {
            "no OperatorGroup is listed, and OLM has made no InstallPlan"
        }
        None => return None,
    };
    let message = format!("{place} has no OperatorGroup, so OLM installs nothing there");
    let fix = format!("Create one OperatorGroup in {place}. OLM continues by itself once it appears.");
    Some(Finding::error(ID, message).evidence([seen]).fix(fix))
}
