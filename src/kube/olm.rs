//! How far OLM has come with a Subscription, a ClusterServiceVersion or a CatalogSource.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::conditions::Readiness::{self, Ready, Stuck, Waiting};
use super::conditions::{condition, condition_message, holds};
use super::{Api, items, text_at};
use crate::text::list;

/// OLM reports these faults while its caches fill too, and recovers from them.
const PASSING: Duration = Duration::from_secs(45);
/// A namespace without an OperatorGroup heals as soon as someone adds one.
const GROUP_ALLOWANCE: Duration = Duration::from_secs(90);

/// The path of a collection of OLM's, such as `subscriptions`.
pub fn collection(namespace: &str, plural: &str) -> String {
    let version = if plural == "operatorgroups" { "v1" } else { "v1alpha1" };
    format!("/apis/operators.coreos.com/{version}/namespaces/{namespace}/{plural}")
}

/// The OperatorGroups of a namespace. There are none before OLM is installed.
pub async fn groups(api: &Api, namespace: &str) -> Result<Vec<Value>> {
    Ok(items(&api.find(&collection(namespace, "operatorgroups")).await?.unwrap_or_default(), "/items").to_vec())
}

/// A Subscription and what it leads to.
pub struct Installation {
    pub subscription: Value,
    pub groups: Vec<Value>,
    pub plan: Option<Value>,
    pub csv: Option<Value>,
}

impl Installation {
    pub async fn read(api: &Api, subscription: Value) -> Result<Self> {
        let namespace = text_at(&subscription, "/metadata/namespace");
        let find = async |plural: &str, pointer: &str| match text_at(&subscription, pointer) {
            "" => Ok(None),
            name => api.find(&format!("{}/{name}", collection(namespace, plural))).await,
        };
        let plan = find("installplans", "/status/installPlanRef/name").await?;
        let csv = match find("clusterserviceversions", "/status/currentCSV").await? {
            None => find("clusterserviceversions", "/status/installedCSV").await?,
            current => current,
        };
        Ok(Self { groups: groups(api, namespace).await?, plan, csv, subscription })
    }

    /// The InstallPlan that someone has to approve.
    pub fn unapproved(&self) -> Option<&Value> {
        self.plan
            .as_ref()
            .filter(|plan| plan["status"]["phase"] == "RequiresApproval" && plan["spec"]["approved"] != true)
    }

    /// A plan that awaits approval counts as ready: no wait would end it.
    pub fn state(&self) -> Readiness {
        let namespace = text_at(&self.subscription, "/metadata/namespace");
        match self.groups.as_slice() {
            [] => return Stuck(format!("the namespace {namespace} has no OperatorGroup"), GROUP_ALLOWANCE),
            [group] if holds(group, "OperatorGroupServiceAccount") => {
                return Stuck(condition_message(group, "OperatorGroupServiceAccount"), PASSING);
            }
            [_] => {}
            groups => {
                let names = list(groups.iter().map(|group| text_at(group, "/metadata/name")), 5);
                return Stuck(format!("the namespace {namespace} has several OperatorGroups: {names}"), PASSING);
            }
        }
        let faults = ["ResolutionFailed", "BundleUnpackFailed", "InstallPlanFailed", "InstallPlanMissing"];
        if let Some(fault) = faults.into_iter().find(|fault| holds(&self.subscription, fault)) {
            return Stuck(format!("{fault}: {}", condition_message(&self.subscription, fault)), PASSING);
        }
        match (&self.plan, &self.csv) {
            (_, None) if self.unapproved().is_some() => Ready,
            (Some(plan), _) if plan["status"]["phase"] != "Complete" && self.unapproved().is_none() => of_plan(plan),
            (_, Some(csv)) => match of_csv(csv) {
                Ready => Ready,
                Waiting(why) => Waiting(format!("{}: {why}", text_at(csv, "/metadata/name"))),
                Stuck(why, grace) => Stuck(format!("{}: {why}", text_at(csv, "/metadata/name")), grace),
            },
            _ if holds(&self.subscription, "BundleUnpacking") => Waiting("OLM is unpacking its bundle".to_owned()),
            (Some(_), None) => Waiting("its ClusterServiceVersion does not exist yet".to_owned()),
            (None, None) => Waiting("it has no InstallPlan yet".to_owned()),
        }
    }
}

fn of_plan(plan: &Value) -> Readiness {
    let name = text_at(plan, "/metadata/name");
    let complaint = condition(plan, "Installed").map(|installed| text_at(installed, "/message")).unwrap_or_default();
    match text_at(plan, "/status/phase") {
        "Failed" => Stuck(format!("InstallPlan {name} failed: {complaint}"), Duration::ZERO),
        // OLM writes the status at once, unless it is too large for etcd.
        "" => Stuck(format!("InstallPlan {name} has no status"), PASSING),
        phase if complaint.is_empty() => Waiting(format!("InstallPlan {name} is {phase}")),
        _ => Stuck(format!("InstallPlan {name}: {complaint}"), PASSING),
    }
}

pub fn of_csv(csv: &Value) -> Readiness {
    let why = || format!("{}: {}", text_at(csv, "/status/reason"), text_at(csv, "/status/message"));
    match text_at(csv, "/status/phase") {
        "Succeeded" => Ready,
        "Failed" => Stuck(why(), PASSING),
        "" => Waiting("OLM has not seen it yet".to_owned()),
        _ => Waiting(why()),
    }
}

pub fn of_source(source: &Value) -> Readiness {
    match (text_at(source, "/status/connectionState/lastObservedState"), text_at(source, "/status/message")) {
        ("READY", _) => Ready,
        ("", "") => Waiting("OLM has not connected to it yet".to_owned()),
        (_, message) if source["status"]["reason"] == "SpecInvalidError" => Stuck(message.to_owned(), PASSING),
        ("", message) => Waiting(message.to_owned()),
        (state, _) => Waiting(format!("OLM's connection to it is {state}")),
    }
}

/// What selects the pods that OLM runs for a ClusterServiceVersion or a CatalogSource.
pub fn workloads(object: &Value) -> Vec<Value> {
    let metadata = json!({"namespace": object["metadata"]["namespace"]});
    let selecting = |selector: &Value| json!({"metadata": metadata, "spec": {"selector": selector}});
    if object["kind"] == "CatalogSource" {
        return vec![selecting(&json!({"matchLabels": {"olm.catalogSource": object["metadata"]["name"]}}))];
    }
    items(object, "/spec/install/spec/deployments").iter().map(|it| selecting(&it["spec"]["selector"])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From what a real OLM wrote.
    fn recorded(situation: &str) -> Installation {
        let path = format!("{}/tests/e2e/platform/recorded/{situation}.json", env!("CARGO_MANIFEST_DIR"));
        let objects: Vec<Value> = serde_json::from_slice(&fs_err::read(path).unwrap()).unwrap();
        let all = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind).cloned();
        Installation {
            subscription: all("Subscription").next().unwrap(),
            groups: all("OperatorGroup").collect(),
            plan: all("InstallPlan").next(),
            csv: all("ClusterServiceVersion").next(),
        }
    }

    #[test]
    fn each_recorded_fault_ends_the_wait_with_its_reason() {
        assert_eq!(recorded("healthy").state(), Ready);
        for (situation, reason, allowed) in [
            ("no-operatorgroup", "team-b has no OperatorGroup", GROUP_ALLOWANCE),
            ("two-operatorgroups", "several OperatorGroups: og1, og2", PASSING),
            ("missing-serviceaccount", "ServiceAccount deployer not found", PASSING),
            ("unknown-channel", "no operators found in channel fast", PASSING),
            ("plan-too-large", "etcdserver: request is too large", PASSING),
        ] {
            let state = recorded(situation).state();
            assert!(matches!(&state, Stuck(why, grace) if why.contains(reason) && *grace == allowed), "{state:?}");
        }
    }

    #[test]
    fn every_link_is_waited_for_except_an_approval() {
        let mut installation = recorded("healthy");
        installation.csv.as_mut().unwrap()["status"]["phase"] = json!("Installing");
        assert!(matches!(installation.state(), Waiting(why) if why.starts_with("sample.v1.0.0")));
        installation.csv = None;
        assert_eq!(installation.state(), Waiting("its ClusterServiceVersion does not exist yet".into()));
        let plan = installation.plan.as_mut().unwrap();
        (plan["status"]["phase"], plan["spec"]["approved"]) = (json!("RequiresApproval"), json!(false));
        assert!(installation.state() == Ready && installation.unapproved().is_some());
        installation.plan = None;
        assert_eq!(installation.state(), Waiting("it has no InstallPlan yet".into()));
    }
}
