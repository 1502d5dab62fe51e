//! How binaries and images reach the hosts, and what happens when a way is closed or cut.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::{inventory, invocations};
use crate::support::{Lab, Run, Scratch, eventually, within};

const STORE: &str = "/var/lib/installer/artifacts";
const LISTENS: &str = "ss -Htln sport 32767 | grep -q .";
const KUBELET: &str = "/usr/local/bin/kubelet";
const HOSTS: [(&str, &str); 4] = [("m1", "master"), ("n1", "node"), ("n2", "node"), ("n3", "node")];

pub fn leave_nothing_behind(lab: &Lab, hosts: &[&str]) {
    for host in hosts {
        assert!(!lab.host(host, &format!("{LISTENS} || test -e {STORE}")).succeeded(), "{host}");
    }
}

fn bootstrap(lab: &Lab, site: &str) -> (Run, f64) {
    lab.metered(|| lab.installer(&["apply", "-i", site, "--phase", "bootstrap", "--output", "json"]).ok())
}

fn remove(lab: &Lab, hosts: &[&str], program: &str) {
    hosts.iter().for_each(|host| drop(lab.host(host, &format!("rm {program}")).ok()));
}

#[test]
#[ignore = "slow: waits for a killed run's lock to lapse"]
fn a_closed_port_a_cut_upload_and_a_killed_run_cost_only_time() {
    let (scratch, all) = (Scratch::new(), HOSTS.map(|(name, _)| name));
    let site = scratch.write("site.toml", inventory("", &HOSTS));
    let lab = Lab::fresh(&site);
    let (_, one_copy_of_all) = bootstrap(&lab, &site);
    leave_nothing_behind(&lab, &all);
    let digest = lab.host("m1", &format!("sha256sum {KUBELET}")).text();
    let all_have_it =
        || all.iter().for_each(|host| assert_eq!(lab.host(host, &format!("sha256sum {KUBELET}")).text(), digest));

    remove(&lab, &all, KUBELET);
    let (_, one_copy) = bootstrap(&lab, &site);
    let size: f64 = lab.host("m1", &format!("stat -c %s {KUBELET}")).text().parse().unwrap();
    assert!(one_copy < size / 2e6 && one_copy < one_copy_of_all, "{one_copy} MB");

    // What an earlier attempt left is wrong, so the first copy that is completed from it is thrown away.
    remove(&lab, &["n1"], KUBELET);
    lab.host("n1", &format!("mkdir {STORE}; echo junk >{STORE}/{}.part", &digest[..64])).ok();
    assert!(bootstrap(&lab, &site).0.finding("artifact.host-to-host").evidence[0].ends_with("wrong checksum"));
    all_have_it();

    all.iter().for_each(|host| lab.filter(host, "tcp dport 32767 drop"));
    remove(&lab, &all, KUBELET);
    let (closed, sent) = bootstrap(&lab, &site);
    assert!(closed.finding("artifact.host-to-host").evidence[0].ends_with("no answer in 4 s"), "{closed}");
    assert!(sent > one_copy * 3.5, "{sent} MB");
    all_have_it();
    all.iter().for_each(|host| lab.allow_all(host));

    // With a third of an upload in, its connection stalls and the installer is killed.
    let direct = scratch.write("direct.toml", inventory("artifacts.host_to_host = false", &HOSTS));
    remove(&lab, &["n1"], KUBELET);
    lab.filter("n1", "tcp dport 22 ct original bytes > 8000000 drop");
    let cut = lab.spawn(&["apply", "-i", &direct, "--phase", "bootstrap"]);
    let has_part = || lab.host("n1", &format!("find {STORE} -name '*.gz' -size +6M | grep -q .")).succeeded();
    eventually("a part of the upload", || has_part().then_some(()));
    cut.signal(Signal::SIGKILL);
    cut.wait();
    lab.allow_all("n1");
    let (_, rest) = bootstrap(&lab, &direct);
    assert!(rest < one_copy - 5.0, "{rest} of {one_copy} MB");
    all_have_it();

    remove(&lab, &["n1", "n2", "n3"], KUBELET);
    lab.filter("m1", "tcp dport 32767 drop");
    let killed = lab.spawn(&["apply", "-i", &site, "--phase", "bootstrap"]);
    eventually("m1 to listen", || lab.host("m1", LISTENS).succeeded().then_some(()));
    killed.signal(Signal::SIGKILL);
    lab.allow_all("m1");
    let ask = |name: &str| {
        lab.host("n1", &format!("exec 3<>/dev/tcp/198.18.0.11/32767; echo {name} 0 >&3; wc -c <&3")).text()
    };
    let served = lab.host("m1", "ls /run/installer-artifacts").text();
    assert_eq!(
        [ask(&served), ask(&digest[..64]), ask("../../etc/hostname")],
        [size.to_string(), "0".into(), "0".into()]
    );
    within(Duration::from_secs(90), "m1 to stop listening", || (!lab.host("m1", LISTENS).succeeded()).then_some(()));
    bootstrap(&lab, &site);
    all_have_it();
    leave_nothing_behind(&lab, &all);
}

#[test]
#[ignore = "slow: installs three hosts from a mirror, and adds a node"]
fn hosts_take_everything_from_a_mirror_and_a_new_node_restarts_nothing_behind_a_proxy() {
    let scratch = Scratch::new();
    let hosts = [("m1", "master"), ("n1", "node"), ("n2", "node"), ("files", "node")];
    let lab = Lab::fresh(&scratch.write("lab.toml", inventory("", &hosts)));
    lab.apt_install("files", "busybox");
    lab.seat("ssh root@files.lab.test 'mkdir -p /srv/k8s; tar -xC /srv/k8s' <\"$INSTALLER_BUNDLE\"").ok();
    lab.host("files", "systemd-run busybox httpd -f -p 8080 -h /srv").ok();
    ["m1", "n1", "n2"].iter().for_each(|host| lab.apt_install(host, "curl"));
    // Nothing answers at the proxy, and nothing here needs it.
    let settings = "artifacts.mirror = 'http://files.lab.test:8080/k8s'\nproxy.https = 'http://files.lab.test:3128'";
    let apply = |count: usize| {
        let site = scratch.write("site.toml", inventory(settings, &hosts[..count]));
        let cache = scratch.path("cache");
        let before = lab.operator_megabytes();
        let run = lab
            .seat(&format!("env -u INSTALLER_BUNDLE XDG_CACHE_HOME={cache} installer apply -i {site} --output json"));
        let after = lab.operator_megabytes();
        (run, after.0 - before.0 + after.1 - before.1)
    };
    let index: Value = serde_json::from_str(&lab.host("files", "cat /srv/k8s/index.json").text()).unwrap();
    let kubelet = index["artifacts"].as_array().unwrap().iter().find(|entry| entry["name"] == "kubelet").unwrap();
    let blob = format!("/srv/k8s/blobs/sha256/{}", kubelet["content"]["sha256"].as_str().unwrap());
    lab.host("files", &format!("cp {blob} /root/whole; printf x | dd of={blob} conv=notrunc")).ok();
    assert!(apply(2).0.exits(3).finding("artifact.unavailable").evidence[0].contains("checksum"));
    lab.host("files", &format!("cp /root/whole {blob}")).ok();
    std::fs::remove_dir_all(scratch.path("cache")).unwrap();

    let (install, megabytes) = apply(2);
    install.ok();
    println!("{megabytes:.1} MB crossed the operator's link");
    assert!(megabytes < 20.0, "{megabytes} MB");
    let before = invocations(&lab, &["m1", "n1"]);
    let grown = scratch.write("grown.toml", inventory(settings, &hosts[..3]));
    let alone = lab.installer(&["apply", "-i", &grown, "--limit", "n2", "--output", "json"]).exits(3);
    assert!(alone.finding("plan.missing-dependency").message.contains("leaves out 2 nodes"));
    let (added, megabytes) = apply(3);
    added.ok();
    assert!(megabytes < 20.0, "{megabytes} MB");
    assert_eq!(invocations(&lab, &["m1", "n1"]), before);
    assert_eq!(lab.host("m1", "kubectl get nodes --no-headers | grep -cw Ready").text(), "3");
    let exceptions = "systemctl restart containerd; tr '\\0' '\\n' </proc/$(pidof containerd)/environ | grep ^NO_PROXY";
    lab.host("n1", exceptions).ok().says("n2.lab.test");
    leave_nothing_behind(&lab, &["m1", "n1", "n2"]);
}
