//! Installs that are killed, or lose a host, the network or the disk, and are then resumed.

use std::collections::BTreeSet;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{etcd_status, inventory, steps};
use crate::support::{Lab, Running, Scratch, seeded};

const MASTERS: [&str; 3] = ["m1", "m2", "m3"];

fn three_masters(scratch: &Scratch) -> Lab {
    let hosts = [("m1", "master load-balancer"), ("m2", "master"), ("m3", "master")];
    Lab::fresh(&scratch.write("three.toml", inventory("", &hosts)))
}

fn start(lab: &Lab, verb: &str) -> Running {
    lab.spawn(&[verb, "-i", lab.inventory(), "--output", "json"])
}

/// Resumes, and checks that this verified a cluster with one CA and one etcd cluster id.
fn resumes_whole(lab: &Lab) {
    let resumed = lab.json("resume", &[]).ok();
    assert_eq!(steps(&resumed, "ok").iter().filter(|step| step.starts_with("verify/dns@")).count(), 3);
    let cas = MASTERS
        .map(|host| lab.host(host, "cd /etc/kubernetes/pki; cat ca.crt etcd/ca.crt front-proxy-ca.crt sa.pub").text());
    assert_eq!(BTreeSet::from(cas).len(), 1);
    let members = etcd_status(lab, "m1");
    let ids: BTreeSet<String> =
        members.iter().map(|member| member["Status"]["header"]["cluster_id"].to_string()).collect();
    assert_eq!((members.len(), ids.len()), (3, 1));
}

/// Kills one install `kills` times, once in each equal stretch of it. A moment is drawn from a seed: a
/// number of finished changes and then some milliseconds, so it does not depend on the machine's speed.
fn kill_and_resume(seed: u64, kills: u64) {
    /// Under the install's number of changes, as one that a kill cuts off may never be reported.
    const CHANGES: u64 = 60;
    let mut random = seeded(seed);
    let scratch = Scratch::new();
    let lab = three_masters(&scratch);
    let finished = |output: &str| output.matches(r#""outcome":"changed""#).count() as u64;
    let mut done = 0;
    for kill in 0..kills {
        let (changes, delay) = (kill * CHANGES / kills + 1 + random(CHANGES / kills), random(400));
        let mut run = start(&lab, if kill == 0 { "apply" } else { "resume" });
        // Verification ends last, so an install that is nearly done is killed there.
        let is_due = |output: String| done + finished(&output) >= changes || output.contains("verify/probe-pod@");
        while run.is_running() && !is_due(run.output()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        std::thread::sleep(Duration::from_millis(delay));
        if !run.is_running() {
            run.wait().ok();
            break;
        }
        run.signal(Signal::SIGKILL);
        let output = run.wait().exits(137).stdout;
        done += finished(&output);
        println!(
            "seed {seed}: killed at {}",
            output.lines().last().unwrap_or_default().chars().take(110).collect::<String>()
        );
    }
    resumes_whole(&lab);
}

#[test]
#[ignore = "slow: installs again after each kill"]
fn killed_four_times() {
    kill_and_resume(1, 4);
}

#[test]
#[ignore = "slow: four installs"]
fn killed_at_twenty_moments() {
    (2..6).for_each(|seed| kill_and_resume(seed, 5));
}

#[test]
#[ignore = "slow: waits for time-outs"]
fn a_full_state_directory_a_full_host_a_cut_network_and_a_reboot() {
    let scratch = Scratch::new();
    let lab = three_masters(&scratch);
    let inventory = lab.inventory();
    let directory = scratch.write("state/.keep", "").replace("/.keep", "");
    let full = format!(
        "mount -t tmpfs -o size=16k none {directory}; exec installer apply -i {inventory} --state-dir {directory} --output json"
    );
    lab.seat(&full).exits(1).finding("state.unwritable");

    let mut run = start(&lab, "resume");
    run.wait_for(r#""phase":"preflight""#);
    lab.host("m2", "mkdir -p /opt/cni && mount -t tmpfs -o size=1m none /opt/cni").ok();
    run.wait_for("No space left on device");
    lab.host("m2", "umount /opt/cni").ok();
    let cut = "link=$(ip -o -4 address show scope global | awk '/198.18/ {print $2}'); ip link set $link down; sleep 20; ip link set $link up";
    lab.host("m3", cut).ok();
    run.wait_for(r#""step":"masters/api-server@m1.lab.test""#);
    lab.control(&["reboot", "m1"]).ok();
    let ended = run.wait().exits(1).says("the connection to come back");
    println!("failed: {:?}", steps(&ended, "failed"));
    resumes_whole(&lab);
}
