//! Real failures on a lab.

use std::io::Read;

use installer::finding::Finding;

use super::{diagnose, ids};
use crate::support::{Lab, Run, SINGLE, Scratch};

fn bundle_of(run: &Run) -> tar::Archive<impl Read> {
    let file = std::fs::File::open(run.finished()["bundle"].as_str().unwrap()).unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(file))
}

/// Every file of the run's bundle as one text, each after its path.
fn unpacked(run: &Run) -> String {
    let mut text = String::new();
    for entry in bundle_of(run).entries().unwrap() {
        let mut entry = entry.unwrap();
        text += &format!("\n{}\n", entry.path().unwrap().display());
        entry.read_to_string(&mut text).unwrap();
    }
    text
}

fn diagnosed_as_if_the_runtime_had_missed_the_kills(run: &Run) -> Run {
    let directory = tempfile::tempdir().unwrap();
    bundle_of(run).unpack(&directory).unwrap();
    let pods = directory.path().join("evidence/cluster/pods.json");
    std::fs::write(&pods, std::fs::read_to_string(&pods).unwrap().replace("OOMKilled", "Error")).unwrap();
    diagnose(directory.path().to_str().unwrap()).ok()
}

fn errors(run: &Run) -> Vec<Finding> {
    run.findings().into_iter().filter(Finding::is_error).collect()
}

#[test]
fn each_broken_service_gets_its_cause_and_no_secret_leaks() {
    let lab = Lab::fresh("tests/e2e/diagnose/broken/inventory.toml");
    let run = lab.json("apply", &[]).exits(1);
    for (id, words) in [
        ("pod.out-of-memory", "greedy is killed at its memory limit of 32Mi"),
        ("pod.killed-by-probe", "slow is killed by its liveness probe before it has started: it is allowed about 3 s"),
        ("pod.panic", "fips140.go:"),
        ("pod.image-pull", "cannot pull docker.io/library/busybox:0.0.0-absent"),
        ("pod.exits", "leaky exits with code 3"),
        ("site.licence", "licence 7"),
    ] {
        assert!(run.finding(id).message.contains(words), "{:#?}", run.finding(id));
    }
    assert_eq!(errors(&run).len(), 5, "{:#?}", errors(&run));
    assert_eq!(errors(&diagnose(run.finished()["bundle"].as_str().unwrap()).ok()), errors(&run));
    let without_reason = diagnosed_as_if_the_runtime_had_missed_the_kills(&run).finding("pod.out-of-memory");
    assert!(without_reason.message.contains("limit of 32Mi"), "{without_reason:#?}");
    assert!(without_reason.evidence[0].starts_with("last state: Error, exit code 137"), "{without_reason:#?}");
    assert!(without_reason.evidence[1].contains("oom-kill of tail"), "{without_reason:#?}");

    let report = std::path::PathBuf::from(run.finished()["report"].as_str().unwrap());
    let [page, journal] =
        [report.clone(), report.with_file_name("journal.jsonl")].map(|path| std::fs::read_to_string(path).unwrap());
    let bundle = unpacked(&run);
    for (name, text) in [
        ("bundle", &bundle),
        ("report", &page),
        ("journal", &journal),
        ("stdout", &run.stdout),
        ("stderr", &run.stderr),
    ] {
        for secret in ["planted-in", "PRIVATE KEY", "eyJhbGci"] {
            assert!(!text.contains(secret), "the {name} has {:?}", text.lines().find(|line| line.contains(secret)));
        }
    }
    assert!(bundle.contains("evidence/pods/leaky/leaky/app.log") && bundle.contains("evidence/report.html"));
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains('\x1b'));
}

#[test]
#[ignore = "slow: waits for the API server in vain"]
fn an_api_server_that_never_starts_is_diagnosed_over_ssh_alone() {
    let scratch = Scratch::new();
    let inventory =
        scratch.edited(SINGLE, |text| text + "\n[kubernetes.api_server_flags]\ntoken-auth-file = '/no-such-file'\n");
    let lab = Lab::fresh(&inventory);
    for run in [lab.json("apply", &[]).exits(1), lab.json("gather", &[]).ok()] {
        let found = errors(&run);
        assert_eq!(ids(&found), ["unit.failed"], "{found:#?}");
        assert!(
            found[0].message.starts_with("kube-apiserver") && found[0].evidence[0].contains("/no-such-file"),
            "{found:#?}"
        );
        let bundle = unpacked(&run);
        assert!(bundle.contains("etcd/members.txt") && bundle.contains("the cluster's objects: "));
    }
}

#[test]
#[ignore = "slow: installs eight hosts, and waits for the catalog to fail"]
fn a_wildcard_that_captures_the_catalog_is_named_and_resume_carries_on() {
    let lab = Lab::fresh("inventories/lab-catalog.toml");
    lab.dns_set("*.lab.test", "198.18.0.21");
    let run = lab.json("apply", &["--skip-check", "dns.wildcard-search-domain"]).exits(1);
    let cause = &errors(&run)[0];
    assert_eq!(cause.id, "dns.wildcard-search-domain", "{:#?}", errors(&run));
    assert!(
        ["*.lab.test", "search domain", "198.18.0.21"].iter().all(|words| cause.message.contains(words)),
        "{cause:#?}"
    );
    assert_eq!(cause.consequences[0].id, "etcd.unreachable-from-pod");
    let phase = run
        .events()
        .into_iter()
        .find(|event| event["event"] == "phase_finished" && event["phase"] == "service-catalog");
    println!("the phase failed after {} ms", phase.unwrap()["duration_ms"]);

    lab.dns_rm("*.lab.test");
    lab.json("resume", &[]).ok();
    lab.kubectl(&["apply", "-f", "inventories/services/catalog-object.yaml"]).ok();
    assert_eq!(
        lab.kubectl(&["get", "storageversionmigration/sample", "-o", "jsonpath={.spec.resource.group}"]).text(),
        "lab.test"
    );
    assert_eq!(lab.json("gather", &[]).ok().findings(), []);

    lab.control(&["stop", "node2"]).ok();
    let run = lab.json("gather", &[]).ok();
    assert_eq!(run.finding("ssh.connect").hosts, ["node2.lab.test"]);
    assert!(unpacked(&run).contains("hosts/node1.lab.test/journal/kubelet.log"));
}
