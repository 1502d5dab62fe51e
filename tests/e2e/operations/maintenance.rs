//! `installer maintain`.

use super::{ROUTERS, ha_with_router, run};
use crate::install::steps;
use crate::support::{Lab, Run, Scratch, Visitor, Writer, eventually};

const HOSTS: [&str; 8] = ["master1", "master2", "master3", "lb", "infra1", "infra2", "node1", "node2"];

fn boot_ids(lab: &Lab) -> [String; 8] {
    HOSTS.map(|host| lab.host(host, "cat /proc/sys/kernel/random/boot_id").text())
}

/// When each host's turn began (`+`) and ended (`-`).
fn turns(maintained: &Run) -> String {
    let turn = |event: serde_json::Value| {
        let (step, host) = event["step"].as_str()?.split_once('@')?;
        let sign = match (event["event"].as_str()?, step) {
            ("step_started", "maintain/peers") => '+',
            ("step_finished", "maintain/uncordon") => '-',
            _ => return None,
        };
        Some(format!("{sign}{}", host.split('.').next()?))
    };
    Vec::from_iter(maintained.events().into_iter().filter_map(turn)).join(" ")
}

#[test]
#[ignore = "slow: reboots eight hosts in turn"]
fn every_host_is_patched_and_rebooted_under_load_and_a_fault_stops_it() {
    let scratch = Scratch::new();
    let lab = ha_with_router(&scratch);
    let maintain = |words: &[&str]| run(&lab, lab.inventory(), &[&["maintain"], words].concat());

    lab.kubectl(&["-n", "hello", "create", "pdb", "strict", "--selector", "app=hello", "--min-available", "2"]).ok();
    let foreseen = eventually("the budget to be named", || {
        Some(maintain(&["--reboot", "--dry-run"]).ok()).filter(|it| it.stdout.contains("node.drain-blocked"))
    });
    assert!(foreseen.finding("node.drain-blocked").evidence[0].contains("hello/strict"));
    assert!(foreseen.finding("operation.destroys").evidence[0].starts_with("hello/hello-"));
    lab.kubectl(&["-n", "hello", "delete", "pdb", "strict"]).ok();
    maintain(&["--reboot"]).exits(2).says("the only balancer");

    let before = boot_ids(&lab);
    let (writer, visitor) = (Writer::start(&lab, &scratch), Visitor::start(&lab, &scratch, ROUTERS));
    let done = maintain(&["--run", "echo hunter2 >>/patched", "--reboot", "--yes"]).ok();
    visitor.finish();
    writer.finish(&lab);
    assert_eq!(turns(&done), HOSTS.map(|host| format!("+{host} -{host}")).join(" "));
    assert!(before.iter().zip(boot_ids(&lab)).all(|(before, after)| *before != after));
    HOSTS.iter().for_each(|host| assert_eq!(lab.host(host, "cat /patched").text(), "hunter2"));
    lab.seat("! grep -r hunter2 \"$INSTALLER_STATE_DIR\"").ok();
    assert!(!lab.kubectl(&["get", "nodes"]).text().contains("SchedulingDisabled"));
    lab.json("status", &["--check"]).ok();

    let flaky = "echo ran >>/count; [ \"$(hostname)\" != infra2.lab.test ] || [ -e /mended ] || { echo no space left; exit 7; }";
    let failed = maintain(&["--run", flaky, "--limit", "infra,node1", "--yes"]).exits(1).says("no space left");
    assert_eq!(steps(&failed, "failed"), ["maintain/run@infra2.lab.test"]);
    assert_eq!(failed.finding("node.cordoned").hosts, ["infra2.lab.test"]);
    lab.host("infra2", "test -e /count && touch /mended").ok();
    lab.host("node1", "test ! -e /count").ok();
    run(&lab, lab.inventory(), &["resume", "--yes"]).ok();
    assert_eq!(["infra1", "infra2", "node1"].map(|host| lab.host(host, "wc -l </count").text()), ["1", "2", "1"]);

    let before = boot_ids(&lab);
    let broken = ["--run", "systemctl stop etcd"];
    let stopped =
        maintain(&[&broken[..], &["--limit", "masters", "--reboot-timeout", "10", "--yes"]].concat()).exits(1);
    assert_eq!(steps(&stopped, "failed"), ["maintain/healthy@master1.lab.test"]);
    assert_eq!(stopped.finding("unit.failed").message, "etcd is stopped");
    let refusal = maintain(&["--reboot", "--limit", "master2", "--yes"]).exits(3).finding("maintain.unsafe");
    assert!(refusal.evidence[0].contains("etcd would lose its quorum, as master1"), "{refusal:?}");
    assert_eq!(boot_ids(&lab), before);

    let lost = maintain(&[
        "--run",
        "systemctl mask ssh.service ssh.socket",
        "--reboot",
        "--limit",
        "node*",
        "--reboot-timeout",
        "30",
        "--yes",
    ])
    .exits(1);
    assert_eq!(steps(&lost, "failed"), ["maintain/reboot@node1.lab.test"]);
    assert_eq!(lost.finding("ssh.connect").hosts, ["node1.lab.test"]);
    assert_eq!(boot_ids(&lab)[7], before[7]);
}
