//! Against a real OLM, whose images no package has. `docs/catalog.md` says what to supply.

use crate::support::{Lab, SINGLE, Scratch};

#[test]
#[ignore = "needs OLM's manifests and images in the folder $OLM_TEST_FILES; never run yet"]
fn a_subscription_succeeds_a_wrong_channel_is_diagnosed_and_removal_is_clean() {
    let setting = |name: &str| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let (folder, catalog, package) =
        (setting("OLM_TEST_FILES"), setting("OLM_TEST_CATALOG"), setting("OLM_TEST_PACKAGE"));
    let lab = Lab::fresh_with(SINGLE, &["--image", &format!("{folder}/images.tar")]);
    let files = Scratch::new();
    let apply = |operator: &str| {
        let more = format!(
            "[catalog.olm]\nmanifests = ['{folder}/crds.yaml', '{folder}/olm.yaml']\n\
             [[catalog.sources]]\nname = 'test'\nimage = '{catalog}'\n\
             [[catalog.services]]\nname = 'subject'\noperator = {{ package = '{package}'{operator} }}\n"
        );
        let inventory = files.edited(SINGLE, |text| text + &more);
        lab.installer(&["apply", "-i", &inventory, "--output", "json"])
    };

    apply(", channel = 'no-such-channel'").exits(1).finding("olm.resolution-failed");
    apply("").ok();
    assert_eq!(apply("").ok().finished()["changed"], 0);
    lab.kubectl(&["-n", "subject", "get", "csv"]).ok().says("Succeeded");

    lab.json("apply", &["--prune"]).ok();
    let left = lab.kubectl(&["get", "namespaces,apiservices", "-o", "name"]).text();
    assert!(["/olm", "/subject", "operators.coreos.com"].iter().all(|gone| !left.contains(gone)), "{left}");
}
