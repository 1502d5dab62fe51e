//! These stages edit the inventory that the one before left.

use serde_json::{Value, json};

use super::Cluster;
use crate::support::{Run, shared};

const PHASE: [&str; 2] = ["--phase", "service-catalog"];

fn edit(cluster: &Cluster, change: impl FnOnce(String) -> String) -> String {
    let text = std::fs::read_to_string(cluster.files.path("lab-platform.toml")).unwrap();
    cluster.files.write("lab-platform.toml", change(text))
}

pub fn a_release_that_was_cut_short_is_finished(cluster: &Cluster) {
    let cut_short = "kubectl -n greeter label secret -l status=deployed status=pending-upgrade --overwrite
        kubectl -n greeter delete service greeter";
    cluster.seat(cut_short).ok();
    cluster.apply(&edit(cluster, |text| text), &PHASE).ok().says("it is pending-upgrade");
    cluster.seat("kubectl -n greeter get service greeter; helm -n greeter status greeter").ok().says("deployed");
}

/// OLM's CRDs are real. The test plays its controllers, with the statuses that they wrote in a real cluster.
pub fn olm_objects_are_accepted_and_waited_for(cluster: &Cluster) {
    let crds = shared("olm-crds");
    cluster.files.write("olm.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: olm}}");
    let more = format!(
        r#"
        [catalog.olm]
        manifests = [{crds:?}, "olm.yaml"]
        [[catalog.sources]]
        name = "services"
        image = "registry.apps.lab.test/team/catalog:1"
        memory = "256Mi"
        spec.grpcPodConfig.extractContent.catalogDir = "/configs"
        [[catalog.services]]
        name = "sample"
        namespace = "team-a"
        operator = {{ channel = "stable", watch = "own-namespace", service_account = "deployer" }}
        [[catalog.services]]
        name = "careful"
        operator = {{ package = "sample", manual_approval = true, starting_csv = "sample.v1.0.0" }}"#
    );
    let inventory = edit(cluster, |text| text + &more);
    let mut run = cluster.lab.spawn(&[&["apply", "-i", &inventory, "--output", "json"], &PHASE[..]].concat());
    let set_status = |object: &str, status: &Value| {
        let patch = installer::text::quote(json!({"status": status}).to_string());
        cluster.sees(&format!("kubectl patch {object} --subresource status --type merge -p {patch}"), "patched");
    };
    let recorded: Vec<Value> = serde_json::from_str(include_str!("recorded/healthy.json")).unwrap();
    let recorded = |kind: &str| recorded.iter().find(|object| object["kind"] == kind).unwrap().clone();
    let create = |mut object: Value, namespace: &str| {
        object["metadata"]["namespace"] = namespace.into();
        cluster.files.write("object.json", object.to_string());
        cluster.seat("kubectl create -f object.json").ok();
    };

    run.wait_for("OLM has not connected to it yet");
    assert_eq!(cluster.seat("kubectl get subscriptions -A -o name").text(), "");
    set_status("-n olm catalogsource/services", &json!({"connectionState": {"lastObservedState": "READY"}}));
    set_status("-n team-a subscription/sample", &recorded("Subscription")["status"]);
    set_status("-n careful subscription/careful", &recorded("Subscription")["status"]);
    let mut plan = recorded("InstallPlan");
    create(plan.clone(), "team-a");
    set_status("-n team-a installplan/install-s6lzw", &plan["status"]);
    plan["spec"]["approved"] = false.into();
    create(plan, "careful");
    set_status("-n careful installplan/install-s6lzw", &json!({"phase": "RequiresApproval", "catalogSources": []}));
    create(recorded("ClusterServiceVersion"), "team-a");
    run.wait_for("sample.v1.0.0: OLM has not seen it yet");
    set_status("-n team-a csv/sample.v1.0.0", &recorded("ClusterServiceVersion")["status"]);
    let approval = run.wait().ok().finding("olm.approval-needed");
    assert!(approval.fix.starts_with("kubectl -n careful patch installplan install-s6lzw"), "{approval:?}");

    let group =
        "kubectl -n team-a get serviceaccount/deployer operatorgroup/installer -o jsonpath={..targetNamespaces}";
    assert_eq!(cluster.seat(group).text(), r#"["team-a"]"#);
    assert_eq!(cluster.apply(&inventory, &PHASE).ok().finished()["changed"], 0);
}

fn deletions(run: &Run) -> Vec<String> {
    let step = run.events().into_iter().rfind(|event| event["step"] == "service-catalog/remove").unwrap();
    let changes = step["changes"].as_array().cloned().unwrap_or_default();
    changes.iter().map(|change| change["summary"].as_str().unwrap().to_owned()).collect()
}

pub fn what_left_the_inventory_goes_on_request(cluster: &Cluster) {
    // Once its Service is gone, this APIService would keep every namespace from being deleted.
    let service = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.hello.test},
        spec: {group: hello.test, version: v1, groupPriorityMinimum: 100, versionPriority: 1}}";
    cluster.files.write("api.yaml", service);
    let inventory =
        edit(cluster, |text| text.replace("\"services/hello.yaml\"", "\"services/hello.yaml\", \"api.yaml\""));
    cluster.apply(&inventory, &PHASE).ok();
    let stale = r#"{"spec": {"insecureSkipTLSVerify": true, "service": {"namespace": "hello", "name": "gone"}}}"#;
    cluster.seat(&format!("kubectl patch apiservice v1.hello.test -p '{stale}'")).ok();

    edit(cluster, |text| {
        let text = text[..text.find("[[catalog.services]]").unwrap()].to_owned()
            + &text[text.find("[api.certificate]").unwrap()..text.find("[catalog.olm]").unwrap_or(text.len())];
        text.replace("[hosted.console]", "[hosted.console]\nenabled = false")
    });
    let kept = cluster.apply(&inventory, &PHASE).ok().says("catalog.left-over").says("Helm release greeter/greeter");
    assert_eq!(deletions(&kept), [""; 0]);
    let foreseen = deletions(&cluster.apply(&inventory, &[&PHASE[..], &["--prune", "--dry-run"]].concat()).ok());
    cluster.seat("kubectl get namespace hello greeter installer-console").ok();

    let pruned = deletions(&cluster.apply(&inventory, &[&PHASE[..], &["--prune"]].concat()).ok());
    assert_eq!(pruned, foreseen);
    let left =
        cluster.seat("kubectl get namespaces,apiservices,crds -o name; kubectl -n kube-system get cm -o name").text();
    for gone in ["hello", "greeter", "console", "/olm", "team-a", "coreos", "installer.service"] {
        assert!(!left.contains(gone), "{gone} in {left}");
    }
    assert!(left.contains("namespace/team\n") && left.contains("namespace/installer-registry"), "{left}");
}
