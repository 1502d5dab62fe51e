use super::{ready_nodes, run};
use crate::install::{etcd_status, inventory, invocations};
use crate::support::{Lab, Scratch};

#[test]
#[ignore = "slow: five runs on six hosts"]
fn one_master_grows_to_three_a_node_is_added_and_the_dead_first_master_is_replaced() {
    let scratch = Scratch::new();
    let all = [
        ("lb", "load-balancer"),
        ("m1", "master"),
        ("m2", "master"),
        ("m3", "master"),
        ("m4", "master"),
        ("n1", "node"),
    ];
    let with = |names: &str| {
        let hosts = all.map(|(name, roles)| (name, if names.contains(name) { roles } else { "" }));
        let text =
            inventory("api.name = 'api.lab.test'", &hosts).replace("[\"master\"]", "[\"master\"]\nschedulable = true");
        scratch.write("site.toml", text)
    };
    let lab = Lab::fresh(&with("lb m1 m2 m3 m4 n1"));
    run(&lab, &with("lb m1"), &["apply"]).ok();
    lab.host("m1", "kubectl create configmap kept").ok();

    run(&lab, &with("lb m1 m2 m3"), &["apply"]).ok().says("join etcd as a learner");
    assert_eq!(etcd_status(&lab, "m3").len(), 3);

    let before = invocations(&lab, &["lb", "m1", "m2", "m3"]);
    let site = with("lb m1 m2 m3 n1");
    run(&lab, &site, &["apply"]).ok();
    assert_eq!(invocations(&lab, &["lb", "m1", "m2", "m3"]), before);

    lab.control(&["stop", "m1"]).ok();
    run(&lab, &site, &["remove", "m2", "--yes", "--skip-check", "ssh.connect"]).exits(3).finding("etcd.quorum");
    run(&lab, &site, &["remove", "m1"]).exits(2).finding("operation.needs-consent");
    run(&lab, &site, &["remove", "m1", "--yes"]).ok();
    let replaced = run(&lab, &with("lb m2 m3 m4"), &["apply"]).ok();
    assert_eq!(replaced.finding("cluster.host-missing").hosts, ["n1.lab.test"]);
    assert_eq!(
        (ready_nodes(&lab, "m4"), etcd_status(&lab, "m4").len()),
        (["m2", "m3", "m4", "n1"].map(String::from).to_vec(), 3)
    );
    lab.host("m4", "kubectl get configmap kept").ok();

    run(&lab, &site, &["remove", "n1.lab.test", "--yes"]).ok();
    assert_eq!(ready_nodes(&lab, "m4"), ["m2", "m3", "m4"]);
    lab.host("n1", "! test -e /usr/local/bin/kubelet").ok();
    assert_eq!(lab.host("m2", "ip route show dev vxlan0").text().lines().count(), 2);
}
