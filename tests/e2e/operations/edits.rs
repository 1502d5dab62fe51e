//! Edits of a live cluster's hosts, roles and endpoint, and their undoing.

use super::site::Site;
use super::{ready_nodes, run};
use crate::install::steps;
use crate::support::{Lab, Scratch, Writer};

const MASTERS: [&str; 3] = ["m1", "m2", "m3"];

#[test]
#[ignore = "slow: moves etcd twice, and a master's role"]
fn etcd_moves_and_roles_come_and_go_under_a_writing_client() {
    let hosts =
        [("lb", "load-balancer"), ("m1", "master"), ("m2", "master"), ("m3", "master"), ("n1", "node"), ("e1", "etcd")];
    let mut site = Site::new("api.name = 'api.lab.test'", &hosts, Scratch::new());
    site.set("e1", "");
    site.install();
    let writer = Writer::start(&site.lab, &site.files);

    site.set("e1", "etcd");
    assert_eq!(site.run(&["apply"]).exits(2).finding("operation.destroys").hosts.len(), 3);
    site.run(&["apply", "--dry-run"]).ok().says("m2.lab.test loses the role etcd").says("join etcd as a learner");
    site.converges(&["apply", "--yes"]);
    assert_eq!(site.members("e1"), 1);
    site.lab.host("m2", "! systemctl is-active etcd && ! ls /var/lib/etcd/* /etc/kubernetes/pki/etcd/peer.key").ok();

    site.set("e1", "");
    site.run(&["apply"]).exits(3).finding("etcd.data-lost");
    site.set("e1", "node");
    site.converges(&["apply"]);
    assert_eq!(site.members("m2"), 3);

    site.set("m3", "node");
    site.set("e1", "load-balancer");
    site.converges(&["apply", "--yes"]);
    let keys = site.lab.host("m3", "! systemctl is-active kube-apiserver >/dev/null; find /etc/kubernetes -name '*.key' -printf '%f\\n' -o -name 'encr*' -print -o -name admin.conf -print | sort");
    assert_eq!(keys.text(), "kube-proxy.key\nkubelet-client.key\nkubelet-server.key");
    assert_eq!((site.members("m1"), ready_nodes(&site.lab, "m1").join(" ")), (2, "m1 m2 m3 n1".into()));
    site.lab.host("e1", "! pgrep kubelet && ! ip link show cni0 && systemctl is-active haproxy").ok();

    site.set("m3", "master");
    site.set("e1", "node");
    site.converges(&["apply"]);
    site.lab.host("e1", "! systemctl is-active haproxy").ok();
    assert!(MASTERS.iter().all(|master| site.members(master) == 3));
    writer.finish(&site.lab);
}

#[test]
#[ignore = "slow: five edits that restart the kubelets"]
fn a_worker_is_renamed_and_readdressed_and_the_api_moves() {
    let hosts = [("lb", "load-balancer"), ("m1", "master"), ("m2", "master"), ("m3", "master"), ("n1", "node")];
    let mut site = Site::new("api.name = 'api.lab.test'", &hosts, Scratch::new());
    site.install();
    let apply = ["apply", "--accept-new-host-keys"];

    site.hosts[3].0 = "m9";
    site.run(&apply).exits(3).finding("cluster.edit-refused");
    site.run(&["remove", "m3.lab.test", "--yes", "--accept-new-host-keys"]).exits(3).finding("cluster.edit-refused");
    site.hosts[3].0 = "m3";

    site.lab.dns_set("w1.lab.test", "198.18.0.15");
    for name in ["w1", "n1"] {
        site.hosts[4].0 = name;
        site.converges(&apply).says("is renamed to");
        assert_eq!(
            site.lab.host("m1", "kubectl get nodes -o name | tail -n +4").text(),
            format!("node/{name}.lab.test")
        );
    }

    site.lab.host("n1", "ip address add 198.18.0.99/24 dev eth0").ok();
    site.lab.dns_set("n1.lab.test", "198.18.0.99");
    let text = std::fs::read_to_string(&site.path).unwrap().replace("198.18.0.15", "198.18.0.99");
    run(&site.lab, &site.files.write("moved.toml", text), &apply).ok().says("moves from 198.18.0.15 to 198.18.0.99");
    site.lab.host("m1", "kubectl get node n1.lab.test -o wide").ok().says("198.18.0.99");
    site.lab.dns_set("n1.lab.test", "198.18.0.15");
    site.converges(&apply);

    site.lab.dns_set("k8s.lab.test", "198.18.0.11");
    site.settings = "api.name = 'k8s.lab.test'\napi.port = 9443".into();
    assert_eq!(steps(&site.run(&["apply", "--dry-run"]).ok().says("The API moves from"), "failed"), [""; 0]);
    site.converges(&apply);
    assert_eq!(site.lab.host("lb", "ss -Htln 'sport = :8443'").text(), "");
    site.lab.host("m1", "kubectl -s https://api.lab.test:9443 get endpoints kubernetes").ok().says(":9443");
    site.settings = "api.name = 'api.lab.test'".into();
    site.converges(&apply);
}

#[test]
#[ignore = "slow: an install, two edits and a restore"]
fn an_ansible_inventory_is_edited_and_recovered_in_the_same_way() {
    let files = Scratch::new();
    let write = |masters: &str, etcd: &str, reserved: &str| {
        let group = |names: &str| -> String {
            let line = |name: &str| format!("{name}.lab.test ip=198.18.0.1{}\n", &name[1..]);
            names.split(' ').map(line).collect()
        };
        let variables = format!(
            "ansible_user=root\nkube_network_plugin=flannel\nsystem_cpu_reserved=100m\nsystem_memory_reserved={reserved}"
        );
        let [masters, etcd, nodes] = [masters, etcd, "h2 h3"].map(group);
        files.write(
            "site.ini",
            format!("[kube_control_plane]\n{masters}[etcd]\n{etcd}[kube_node]\n{nodes}[all:vars]\n{variables}\n"),
        )
    };
    let site = write("h1", "h1", "128Mi");
    let lab = Lab::fresh(&site);
    run(&lab, &site, &["apply", "--yes"]).ok();
    lab.host("h1", "kubectl create configmap kept").ok();
    run(&lab, &write("h1", "h1", "9000Gi"), &["apply"]).exits(1).finding("step.rolled-back");
    run(&lab, &write("h1", "h3", "128Mi"), &["apply"]).ok().says("h1.lab.test loses the role etcd");
    run(&lab, &site, &["restore", "--from-member", "h3", "--yes"]).ok();
    lab.host("h1", "kubectl get configmap kept && ! systemctl is-active etcd").ok();
    run(&lab, &site, &["status", "--check"]).ok();
}
