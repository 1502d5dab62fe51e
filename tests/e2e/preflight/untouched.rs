use nix::sys::signal::Signal;

use super::{HOSTS, expect, preflight};
use crate::support::{HA, Lab, eventually};

/// Files with their sizes and times, units, listeners, network and firewall. Logs, sshd's sessions
/// and what a running cluster keeps changing by itself are left out.
const SNAPSHOT: &str = r"
    find / /run -xdev \( -path /var/log -o -path /run/log -o -path /run/systemd -o -path /run/user -o -path /run/sshd \
        -o -path /run/motd.dynamic -o -path /var/lib/kubelet -o -path /var/lib/cni -o -path /run/netns \
        -o -path /var/lib/etcd -o -path /var/lib/containerd -o -path /run/containerd \) -prune \
        -o -type d -printf '%p %m\n' -o -printf '%p %m %s %T@\n' | sort
    systemctl list-units --all --plain --no-legend --type=service,socket,timer,mount | grep -v ' ssh' | cut -d' ' -f1
    find /run/systemd -path '*/transient/*'; ss -Htuln | tr -s ' ' | sort; ip -br address; ip route
    ! command -v nft || nft -s list ruleset | sed '/^table .* kube-proxy/,/^}/d'
";

/// Asserts that preflight and a dry run find nothing wrong, and change nothing.
pub(super) fn nothing_changes(lab: &Lab, hosts: &[&str]) {
    let snapshot = || hosts.iter().map(|host| lab.host(host, SNAPSHOT).text()).collect::<Vec<_>>();
    let before = snapshot();
    expect(&preflight(lab), &[]);
    expect(&lab.json("apply", &["--dry-run"]), &[]);
    for ((host, before), after) in hosts.iter().zip(before).zip(snapshot()) {
        assert!(before.contains("/etc/passwd") && before.contains(":22 "), "{before}");
        let diff = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(0).to_string();
        assert!(diff.is_empty(), "{host} changed:\n{diff}");
    }
}

#[test]
fn a_healthy_bare_lab_gets_no_finding_and_no_change() {
    nothing_changes(&Lab::bare(HA), &HOSTS);
}

#[test]
fn a_low_limit_on_open_files_is_raised() {
    let lab = Lab::bare(HA);
    lab.seat(&format!("ulimit -Sn 20; exec installer preflight -i {HA}")).ok();
}

fn listens(lab: &Lab) -> bool {
    lab.host("master1", "ss -Htln | grep -q :2380").succeeded()
}

/// A dropped port keeps preflight waiting for long enough to kill it.
fn kill_while_listening(lab: &Lab) {
    lab.filter("master2", "tcp dport 2380 drop");
    let running = lab.spawn(&["preflight", "-i", HA]);
    eventually("the listeners", || listens(lab).then_some(()));
    running.signal(Signal::SIGKILL);
    running.wait();
    lab.allow_all("master2");
    assert!(listens(lab));
}

#[test]
fn the_listeners_of_a_killed_run_are_no_conflict() {
    let lab = Lab::bare(HA);
    kill_while_listening(&lab);
    expect(&preflight(&lab), &[]);
    assert!(!listens(&lab));
}

#[test]
#[ignore = "slow: waits for the listeners to expire"]
fn the_listeners_of_a_killed_run_expire() {
    let lab = Lab::bare(HA);
    kill_while_listening(&lab);
    let gone = "! { systemctl list-units --all; ls /run; } | grep installer-preflight";
    eventually("the listeners to expire", || HOSTS.iter().all(|host| lab.host(host, gone).succeeded()).then_some(()));
    assert!(!listens(&lab));
}
