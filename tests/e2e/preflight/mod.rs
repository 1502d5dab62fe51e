//! Preflight against real hosts. Each test injects faults into one shared bare lab, and undoes them.

mod balancer;
mod explain;
mod hosts;
mod names;
mod network;
mod running;
mod untouched;

use installer::finding::{Finding, Severity};

use crate::support::{Lab, Run};

const HOSTS: [&str; 8] = ["infra1", "infra2", "lb", "master1", "master2", "master3", "node1", "node2"];
const NODES: &str = "infra1 infra2 master1 master2 master3 node1 node2";

fn preflight(lab: &Lab) -> Run {
    lab.json("preflight", &[])
}

fn preflight_of(lab: &Lab, inventory: &str) -> Run {
    lab.installer(&["preflight", "-i", inventory, "--output", "json"])
}

/// Asserts every error and warning, in order, each as `severity id host...` with short host names.
#[track_caller]
fn expect(run: &Run, expected: &[&str]) {
    let brief = |finding: &Finding| {
        let hosts = finding.hosts.iter().map(|host| format!(" {}", host.trim_end_matches(".lab.test")));
        format!("{} {}{}", finding.severity, finding.id, hosts.collect::<String>())
    };
    let found: Vec<String> =
        run.findings().iter().filter(|finding| finding.severity != Severity::Info).map(brief).collect();
    assert_eq!(found, expected, "{run}");
    let refused = expected.iter().any(|finding| finding.starts_with("error"));
    assert_eq!(run.status, if refused { 3 } else { 0 }, "{run}");
}
