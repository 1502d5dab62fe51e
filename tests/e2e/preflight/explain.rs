use crate::support::{HA, installer};

#[test]
fn explains_checks_diagnoses_and_input_errors() {
    installer(&["explain", "dns.wildcard-search-domain"]).ok().says("five dots").says("Fix: ");
    installer(&["explain", "error[pod.out-of-memory]:"]).ok().says("pod.out-of-memory: ");
    let all = installer(&["explain", "--output", "json"]).ok().events();
    assert!(all.iter().any(|entry| entry["id"] == "inventory.syntax"));
    installer(&["explain", "dns.apiname"]).exits(2).says("Did you mean dns.api-name?");
}

#[test]
#[cfg_attr(not(shared_inputs), ignore = "needs ../shared")]
fn every_fault_of_the_field_is_explained() {
    let faults = crate::support::shared("faults.md");
    let listed = installer(&["explain"]).text();
    let table = std::fs::read_to_string(faults).unwrap();
    for cell in table.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next()) {
        cell.split(", ").for_each(|id| assert!(listed.contains(&format!("  {} ", id.trim_matches('`'))), "{id}"));
    }
}

#[test]
fn a_skip_that_cannot_be_is_refused_before_connecting() {
    let lab = crate::support::Lab::bare(HA);
    lab.json("preflight", &["--skip-check", "dns.apiname"]).exits(2).says("Did you mean `dns.api-name`?");
    lab.json("preflight", &["--skip-check", "host.foreign-cluster"]).exits(2).says("cannot be skipped");
}
