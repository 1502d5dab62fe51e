use std::collections::BTreeSet;
use std::time::Duration;

use installer::pki::{Ca, Leaf};
use installer::secret::Secret;

use super::{ready_nodes, run};
use crate::install::{etcd_status, inventory};
use crate::support::{Lab, Scratch, eventually};

/// Every file, unit, interface, route, rule and mount that an install could leave behind.
const FOOTPRINT: &str = "find /etc /opt /usr /srv /home /root /var/lib /var/log -xdev \
    \\( -path /var/lib/dpkg -o -path /var/lib/apt -o -path /var/lib/systemd \\) -prune -o -print 2>/dev/null |
    grep -vE '^/var/log/(apt/|dpkg.log|alternatives.log)' | sort || true
    systemctl list-units --plain --no-legend --state=active --type=service,timer | cut -d' ' -f1 | grep -v '^user'
    ip -br link | cut -d' ' -f1; ip route; findmnt -rn -o TARGET | grep -v /run/user; dpkg-query -W";

fn differences(before: &str, after: &str) -> Vec<String> {
    let [before, after] = [before, after].map(|text| text.lines().collect::<BTreeSet<_>>());
    let gone = before.difference(&after).map(|line| format!("-{line}"));
    gone.chain(after.difference(&before).map(|line| format!("+{line}"))).collect()
}

/// Replaces a host's leaf certificates with ones that have expired, and restarts what uses them.
fn expire_certificates(lab: &Lab, host: &str, master: &str) {
    let read = |name: &str| lab.host(master, &format!("cat /etc/kubernetes/pki/{name}")).text();
    let ca =
        |stem: &str| Ca::import(&read(&format!("{stem}.crt")), &Secret::new(read(&format!("{stem}.key")))).unwrap();
    let (kubernetes, etcd) = (ca("ca"), ca("etcd/ca"));
    let mut script = "cd /etc/kubernetes/pki\n".to_owned();
    for name in lab.host(host, "cd /etc/kubernetes/pki; find . -name '*.crt' ! -name '*ca.crt'").text().lines() {
        let leaf = Leaf { client: true, ..Leaf::server("expired", ["127.0.0.1".to_owned()]) };
        let expired = if name.contains("etcd") { &etcd } else { &kubernetes }.issue(&leaf, Duration::ZERO).unwrap();
        script += &format!(
            "echo '{}' >{name}; echo '{}' >{}\n",
            expired.cert,
            expired.key.expose(),
            name.replace(".crt", ".key")
        );
    }
    lab.host(host, &(script + "systemctl kill -s KILL 'kube*' 'etcd.s*' || true")).ok();
}

fn survives_expiry_and_the_loss_of_every_master_and_resets_to_bare(hosts: &[(&str, &str)]) {
    let scratch = Scratch::new();
    let own = Ca::generate("Example Site CA").unwrap();
    scratch.write("ca.pem", &own.cert);
    scratch.write("ca-key.pem", own.key.expose());
    let settings = "ca = { certificate = 'ca.pem', key = 'ca-key.pem' }\nsnapshots.keep = 2";
    let site = scratch.write("site.toml", inventory(settings, hosts));
    let lab = Lab::fresh(&site);
    let masters: Vec<&str> =
        hosts.iter().filter(|(_, roles)| roles.contains("master")).map(|(name, _)| *name).collect();
    let footprints = || hosts.iter().map(|(host, _)| lab.host(host, FOOTPRINT).text()).collect::<Vec<_>>();
    let bare = footprints();
    // Started this early, containerd makes the pod network's directory before the ledger can note it.
    run(&lab, &site, &["apply", "--phase", "bootstrap"]).ok();
    run(&lab, &site, &["apply"]).ok();
    assert_eq!(lab.host("n1", "cat /etc/kubernetes/pki/ca.crt").text(), own.cert.trim());
    lab.host("m1", "kubectl create secret generic kept --from-literal=word=remembered").ok();
    let snapshots = "systemctl is-active -q etcd-snapshot.timer; for n in 1 2 3; do systemctl start etcd-snapshot; done; ls /var/lib/etcd-snapshots";
    assert_eq!(lab.host("m1", snapshots).text().lines().count(), 2);

    run(&lab, &site, &["certs", "check"]).ok();
    hosts.iter().for_each(|(host, _)| expire_certificates(&lab, host, "m1"));
    lab.installer(&["certs", "check", "-i", &site]).exits(1).says("expired");
    lab.host("m1", "kubectl --request-timeout=2s get nodes").exits(1);
    run(&lab, &site, &["certs", "renew"]).ok();
    run(&lab, &site, &["certs", "check"]).ok();

    let (file, passphrase) = (scratch.path("site.backup"), scratch.write("passphrase", "open sesame\r\n"));
    run(&lab, &site, &["backup", &file, "--passphrase-file", &passphrase]).ok();
    lab.host("m1", "kubectl create configmap too-late").ok();
    let only_masters: Vec<_> =
        hosts.iter().map(|(name, roles)| (*name, if masters.contains(name) { *roles } else { "" })).collect();
    run(&lab, &scratch.write("masters.toml", inventory("", &only_masters)), &["reset", "--yes"]).ok();
    run(&lab, &site, &["restore", &file, "--yes"]).exits(2).says("encrypted");
    run(&lab, &site, &["restore", &file, "--passphrase-file", &passphrase, "--yes"]).ok();
    let word = lab
        .host("m1", "! kubectl get configmap too-late; kubectl get secret kept -o jsonpath={.data.word} | base64 -d");
    assert_eq!((word.text(), etcd_status(&lab, "m1").len()), ("remembered".to_owned(), masters.len()));
    eventually("every node to be Ready", || (ready_nodes(&lab, "m1").len() == hosts.len()).then_some(()));

    run(&lab, &site, &["reset"]).exits(2).says("This destroys the cluster");
    run(&lab, &site, &["reset", "--dry-run"]).ok().says("delete everything in /var/lib/etcd");
    run(&lab, &site, &["reset", "--yes"]).ok();
    let left = bare.iter().zip(footprints()).flat_map(|(before, after)| differences(before, &after));
    let left: Vec<_> = left.collect();
    assert_eq!(
        run(&lab, &site, &["preflight"])
            .ok()
            .findings()
            .iter()
            .filter(|finding| finding.severity.to_string() != "info")
            .count(),
        0
    );
    if masters.len() > 1 {
        run(&lab, &site, &["apply"]).ok();
    }
    assert_eq!(left, [""; 0]);
}

#[test]
#[ignore = "slow: two installs, a renewal and a restore"]
fn with_one_master() {
    survives_expiry_and_the_loss_of_every_master_and_resets_to_bare(&[("m1", "master"), ("n1", "node")]);
}

#[test]
#[ignore = "slow: two installs, a renewal and a restore of three masters"]
fn with_three_masters() {
    let hosts = [("m1", "master load-balancer"), ("m2", "master"), ("m3", "master"), ("n1", "node")];
    survives_expiry_and_the_loss_of_every_master_and_resets_to_bare(&hosts);
}
