//! The scripts' dnf and SELinux paths, on recorded output. No real program is on their `PATH`.

use std::process::Command;

use crate::support::{Run, Scratch};

/// A host that remembers what was done to it, in files named after each change.
const HOST: &str = r#"
OS_FAMILY=red-hat SELINUX=true ROLES=(load-balancer node) PACKAGES=(haproxy iptables) PROXY=(https_proxy=http://p:1)
replay() { echo "$(<"$RECORDED/$1.txt")"; return "$2"; }
rpm() { [[ -e $3 ]] || replay rpm-absent 1; }
dnf() { echo "$https_proxy dnf $*" >>log; for word in "${@:6}"; do : >"$word"; done; }
getsebool() { if [[ -e boolean ]]; then echo "$1 --> on"; else replay getsebool 0; fi; }
setsebool() { echo "setsebool $*" >>log; : >boolean; }
mkdir() { :; }
remember() { :; }
restorecon() { if [[ $1 == -n ]]; then [[ -e labels ]] || replay relabel 0; else echo restorecon >>log; : >labels; fi; }
"#;

fn run(script: &str, then: &str) -> Run {
    let project = env!("CARGO_MANIFEST_DIR");
    let text = format!(
        "PATH=; for library in call files packages removal; do . {project}/src/host/sh/$library.sh; done\n\
         . {project}/templates/scripts/{script}; exec 7>&1; {HOST}{then}"
    );
    let scratch = Scratch::new();
    let mut bash = Command::new("bash");
    bash.args(["-c", &text]).current_dir(scratch.path(""));
    Run::of(bash.env("RECORDED", format!("{project}/tests/e2e/platforms/recorded")))
}

#[test]
fn dnf_installs_only_what_is_missing_through_the_proxy() {
    assert_eq!(
        run("packages.sh", r#": >haproxy; observe; apply; observe; echo "$(<log)""#).text(),
        "install the package iptables\n\
         http://p:1 dnf install -q -y --setopt=exit_on_lock=True --setopt=install_weak_deps=False iptables"
    );
}

#[test]
fn the_holder_of_dnfs_lock_is_waited_for() {
    let run = run("packages.sh", "dnf() { replay dnf-locked 200; }; apply; echo went on");
    assert!(!run.ok().says("busy\nthe package lock, held by ").says("(pid 65").stdout.contains("went on"));
}

#[test]
fn a_package_that_no_repository_has_fails_with_dnfs_words() {
    run("packages.sh", "dnf() { replay dnf-no-match 1; }; apply")
        .exits(1)
        .says("Unable to find a match")
        .says("haproxy iptables could not be installed");
}

#[test]
fn selinux_gets_its_policy_before_the_labels_and_haproxy_its_ports() {
    run("selinux.sh", "observe")
        .ok()
        .says("haproxy_connect_any")
        .says("container-selinux")
        .says("label /var/lib/kubelet");
    let log = run("selinux.sh", r#"apply; observe; echo "$(<log)""#).text();
    let lines: Vec<_> = log.lines().collect();
    assert_eq!((lines[0], lines[2], lines.len()), ("setsebool -P haproxy_connect_any on", "restorecon", 3));
    assert!(lines[1].ends_with(" container-selinux"));
    for untouched in ["SELINUX=false", "ROLES=(etcd)"] {
        assert_eq!(run("selinux.sh", &format!("{untouched}; observe")).text(), "");
    }
}

#[test]
fn reset_removes_the_package_that_provides_what_was_asked_for() {
    let rpm = r#"rpm() { case $1:${3:-} in -q:iptables) echo iptables-nft ;; -q:haproxy) echo haproxy ;; -q:*) return 1 ;; *) echo "$*" ;; esac; }"#;
    assert_eq!(
        run("packages.sh", &format!("{rpm}; remove_rpms haproxy gone iptables")).text(),
        "-e haproxy iptables-nft"
    );
}
