//! Kubernetes' own conformance suite, on a cluster that the installer made.

use crate::install::inventory;
use crate::support::{Lab, Scratch, binaries};

const MINOR: &str = "1.36";

#[test]
#[ignore = "takes an hour, and needs INSTALLER_BINARIES with e2e.test and ginkgo, and INSTALLER_CONFORMANCE_IMAGES"]
fn every_conformance_test_passes() {
    let images = std::env::var("INSTALLER_CONFORMANCE_IMAGES").expect("INSTALLER_CONFORMANCE_IMAGES is a directory");
    let images = std::fs::read_dir(images).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let (programs, scratch) = (binaries(MINOR), Scratch::new());
    let materials: Vec<String> =
        images.map(|file| format!("--image={file}")).chain([format!("--binaries={programs}")]).collect();
    let site = scratch.write("site.toml", inventory("", &[("m1", "master"), ("n1", "node"), ("n2", "node")]));
    let lab = Lab::fresh_with(&site, &Vec::from_iter(materials.iter().map(String::as_str)));
    lab.json("apply", &[]).ok();
    lab.kubectl(&["version"]).ok().says(&format!("Server Version: v{MINOR}."));

    // Ginkgo runs the serial tests alone, after the others.
    let focus = std::env::var("FOCUS").unwrap_or(r"\[Conformance\]".to_owned());
    let script = r#"exec "$0/ginkgo" --no-color --silence-skips --procs=8 --timeout=6h --focus="$1" "$0/e2e.test" -- \
        --provider=skeleton --kubeconfig="$KUBECONFIG" --disable-log-dump >"$2" 2>&1"#;
    let log = format!("{}/conformance.log", env!("CARGO_TARGET_TMPDIR"));
    let has_passed = lab.seat_command(&["bash", "-c", script, &programs, &focus, &log]).status().unwrap().success();
    let said = std::fs::read_to_string(&log).unwrap();
    let summary: Vec<&str> =
        said.lines().filter(|line| line.contains("[FAIL]") || line.contains(" Passed | ")).collect();
    println!("{}\nThe whole output is in {log}", summary.join("\n"));
    assert!(has_passed && !summary.concat().contains("-- 0 Passed"));
    lab.json("status", &["--check"]).ok();
}
