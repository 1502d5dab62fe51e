//! Against a real OLM, whose images no package has. `docs/catalog.md` says what to supply.

use crate::support::{Lab, Run, SINGLE, Scratch, eventually};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}"))
}

/// Applies the one-host inventory with OLM, the catalog, and `more`.
fn apply(lab: &Lab, files: &Scratch, more: &str, arguments: &[&str]) -> Run {
    let (directory, catalog) = (setting("OLM_TEST_FILES"), setting("OLM_TEST_CATALOG"));
    let olm = format!(
        "[catalog.olm]\nmanifests = ['{directory}/crds.yaml', '{directory}/olm.yaml']\n\
         [[catalog.sources]]\nname = 'test'\nimage = '{catalog}'\n"
    );
    let inventory = files.edited(SINGLE, |text| text + &olm + more);
    let run = lab.installer(&[&["apply", "-i", &inventory, "--output", "json"], arguments].concat());
    println!("exit {} after {:.0?}", run.status, run.elapsed);
    run.findings().iter().for_each(|finding| println!("  [{}] {} {:?}", finding.id, finding.message, finding.evidence));
    run
}

fn operator(name: &str, package: &str, more: &str) -> String {
    format!("[[catalog.services]]\nname = '{name}'\noperator = {{ source = 'test', package = '{package}'{more} }}\n")
}

/// A Subscription made by hand, in a new namespace whose OperatorGroups have these `spec`s.
fn subscribe(lab: &Lab, files: &Scratch, namespace: &str, groups: &[&str]) {
    let object = |version: &str, kind: &str, name: &str, spec: &str| {
        let metadata = format!("{{name: {name}, namespace: {namespace}}}");
        format!(
            "---\n{{apiVersion: operators.coreos.com/{version}, kind: {kind}, metadata: {metadata}, spec: {spec}}}\n"
        )
    };
    let groups = groups.iter().zip(["one", "two"]).map(|(spec, name)| object("v1", "OperatorGroup", name, spec));
    let spec = format!("{{name: {}, source: test, sourceNamespace: olm}}", setting("OLM_TEST_PACKAGE"));
    let text = groups.collect::<String>() + &object("v1alpha1", "Subscription", "by-hand", &spec);
    lab.kubectl(&["create", "namespace", namespace]).ok();
    lab.kubectl(&["create", "-f", &files.write("by-hand.yaml", text)]).ok();
}

#[test]
#[ignore = "needs OLM's manifests and images in the directory $OLM_TEST_FILES"]
fn a_subscription_succeeds_each_fault_is_diagnosed_and_removal_is_clean() {
    let (package, large) = (setting("OLM_TEST_PACKAGE"), setting("OLM_TEST_LARGE_PACKAGE"));
    let lab = Lab::fresh_with(SINGLE, &["--image", &format!("{}/images.tar", setting("OLM_TEST_FILES"))]);
    let files = Scratch::new();
    let sound = operator("subject", &package, "");
    apply(&lab, &files, &sound, &[]).ok();
    lab.kubectl(&["-n", "subject", "get", "csv"]).ok().says("Succeeded");
    assert_eq!(apply(&lab, &files, &sound, &[]).ok().finished()["changed"], 0);

    // The installer prevents these three, so they are made behind its back.
    let by_hand = [
        ("no-group", &[][..], "olm.no-operator-group"),
        ("two-groups", &["{}", "{}"], "olm.multiple-operator-groups"),
        ("no-account", &["{serviceAccountName: absent}"], "olm.missing-service-account"),
    ];
    by_hand.iter().for_each(|(namespace, groups, _)| subscribe(&lab, &files, namespace, groups));
    let faulty = [sound.clone(), operator("lost", &package, ", channel = 'absent'"), operator("large", &large, "")];
    let failed = apply(&lab, &files, &faulty.concat(), &[]).exits(1);
    assert!(failed.finding("olm.resolution-failed").evidence.iter().any(|line| line.starts_with("its channels are")));
    assert!(failed.finding("olm.install-plan-too-large").message.contains("namespace large"));
    for (namespace, _, id) in by_hand {
        assert!(failed.finding(id).message.contains(namespace), "{failed}");
        lab.kubectl(&["delete", "namespace", namespace, "--wait=false"]).ok();
    }

    let dead_source = "[[catalog.sources]]\nname = 'dead'\nimage = 'docker.io/library/absent:1'\n";
    let failed = apply(&lab, &files, &(sound + dead_source), &[]).exits(1);
    assert_eq!(failed.finding("pod.image-pull").consequences[0].id, "olm.catalog-unhealthy");

    let left = || lab.kubectl(&["get", "namespaces,apiservices", "-o", "name"]).text();
    eventually("the namespaces to go", || by_hand.iter().all(|(name, ..)| !left().contains(name)).then_some(()));
    lab.json("apply", &["--prune"]).ok();
    let left = left();
    assert!(["/olm", "/subject", "/large", "operators.coreos.com"].iter().all(|gone| !left.contains(gone)), "{left}");
}
