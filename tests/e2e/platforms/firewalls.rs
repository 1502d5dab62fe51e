//! An install onto hosts with firewalld, ufw, a held package lock and a hardened kernel.

use crate::support::{Lab, Scratch, eventually};

const INVENTORY: &str = r#"
version = 1
ssh.user = "root"
hosts = [
  { name = "firewalld.lab.test", address = "198.18.0.11", roles = ["master", "node"] },
  { name = "ufw.lab.test", address = "198.18.0.12", roles = ["node"] },
]
"#;
const HOSTS: [(&str, &str); 2] = [("firewalld", "198.18.0.11"), ("ufw", "198.18.0.12")];

/// apt holds its lock for as long as a hook runs.
const HOLD_LOCK: &str = "\
    systemd-run -q --unit=upgrade apt-get install -y --no-install-recommends busybox \
        -o 'DPkg::Pre-Invoke::=touch /run/held; while [ -e /run/held ]; do sleep 0.1; done'
    until [ -e /run/held ]; do sleep 0.1; done";

#[test]
#[ignore = "slow: a whole install and a reboot, about a minute"]
fn the_cluster_works_behind_firewalld_and_ufw_and_after_a_reboot() {
    let scratch = Scratch::new();
    let lab = Lab::fresh(&scratch.write("site.toml", INVENTORY));
    lab.apt_install("firewalld", "firewalld");
    lab.apt_install("ufw", "ufw");
    lab.host("firewalld", "systemctl start firewalld; firewall-cmd --permanent --zone=work --add-interface=eth0").ok();
    lab.host("firewalld", "firewall-cmd --reload").ok();
    lab.host("ufw", "ufw allow 22/tcp; ufw --force enable").ok();
    let harden = "echo net.ipv4.ip_forward=0 | tee /etc/sysctl.conf /etc/sysctl.d/99-zero.conf
        echo '/dev/sdz2 none swap sw,nofail 0 0' >>/etc/fstab";
    lab.host("ufw", harden).ok();
    lab.host("ufw", HOLD_LOCK).ok();

    let mut apply = lab.spawn(&["apply", "-i", lab.inventory(), "--output", "json"]);
    apply.wait_for("the package lock, held by apt-get (pid ");
    apply.wait_for(", upgrade.service)");
    lab.host("ufw", "rm /run/held").ok();
    let findings = apply.wait().ok().findings();
    assert!(findings.iter().all(|finding| finding.id.as_str() != "artifact.host-to-host"), "{findings:?}");
    lab.host("firewalld", "firewall-cmd --zone=work --list-ports").ok().says("2379/tcp");
    lab.host("ufw", "cat /etc/fstab /etc/sysctl.conf").says("installer: /dev/sdz2").says("installer: net.ipv4");
    let node_port = "create service nodeport installer-probe --tcp=80:8080 --node-port=30080 -n kube-system -o yaml \
                     --dry-run=client";
    let service = lab.kubectl(&node_port.split_whitespace().collect::<Vec<_>>()).text();
    lab.kubectl(&["create", "-f", &scratch.write("open.yaml", service.replace("name: installer-probe", "name: open"))])
        .ok();
    traffic_flows(&lab);

    lab.host("firewalld", "firewall-cmd --reload").ok();
    lab.control(&["reboot", "--all"]).ok();
    traffic_flows(&lab);
    assert_eq!(lab.json("apply", &[]).ok().finished()["changed"], 0);

    // What `reset` will run takes back exactly what was added.
    let undo = "tac /var/lib/installer/undo | bash -e >/dev/null";
    let ports = "firewall-cmd --zone=work --list-ports; firewall-cmd --permanent --zone=trusted --list-sources";
    assert_eq!(lab.host("firewalld", &format!("{undo}; {ports}")).text(), "");
    let left = lab.host("ufw", &format!("{undo}; ufw show added | grep ^ufw; cat /etc/sysctl.conf")).text();
    assert_eq!(left, "ufw allow 22/tcp\nnet.ipv4.ip_forward=0");
}

fn traffic_flows(lab: &Lab) {
    let succeeds = |what: &str, script: &str| eventually(what, || lab.seat(script).succeeded().then_some(()));
    let in_every_pod = format!(
        r#"pods() {{ kubectl -n kube-system get pods -l app=installer-probe -o jsonpath="{{.items[*].$1}}"; }}
        for pod in $(pods metadata.name); do
          for url in $(pods status.podIP | sed -E 's/[0-9.]+/&:8080/g') {}:3142/Release; do
            kubectl -n kube-system exec "$pod" -- timeout 2 wget -qO- "http://$url"
            count=$((count + 1))
          done
        done
        [ "$count" = 6 ]"#,
        lab.hub()
    );
    succeeds("each pod to reach the other and the outside", &in_every_pod);
    for (host, address) in HOSTS {
        let dial = |port: u16| format!("timeout 1 bash -c ': </dev/tcp/{address}/{port}'");
        succeeds("the node port", &format!("for _ in 1 2 3 4 5 6; do {}; done", dial(30080)));
        // kube-proxy listens there, and nothing opens it.
        eventually("kube-proxy", || lab.host(host, &dial(10256)).succeeded().then_some(()));
        assert!(!lab.seat(&dial(10256)).succeeded(), "{host} filters nothing");
    }
}
