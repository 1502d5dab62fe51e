use nix::sys::signal::Signal;

use super::run;
use crate::install::{Writer, inventory};
use crate::support::{Lab, Running, Scratch};

const BUDGET: &str =
    "kubectl -n hello delete pdb hello --ignore-not-found; kubectl -n hello create pdb hello --selector app=hello";

#[test]
#[ignore = "slow: an install, and an upgrade of one host at a time"]
fn from_1_33_to_1_34_under_load_and_killed_half_way() {
    let scratch = Scratch::new();
    let hello = std::fs::read_to_string("inventories/services/hello.yaml").unwrap();
    // As a real application does, it goes on serving until every proxy has heard that it is leaving.
    let graceful = hello
        .replace("terminationGracePeriodSeconds: 1", "terminationGracePeriodSeconds: 4")
        .replace("          ports:", "          lifecycle: {preStop: {sleep: {seconds: 3}}}\n          ports:");
    scratch.write("hello.yaml", graceful);
    let hosts = [("m1", "master load-balancer"), ("m2", "master node"), ("m3", "master"), ("n1", "node")];
    let at = |version: &str| {
        let settings = format!(
            "kubernetes.version = '{version}'\ncatalog.services = [{{ name = 'hello', manifests = ['hello.yaml'] }}]"
        );
        scratch.write(&format!("{version}.toml"), inventory(&settings, &hosts))
    };
    let (old, new) = (at("1.33.4"), at("1.34.3"));
    let bundle = Lab::fresh(crate::support::SINGLE).seat("echo $INSTALLER_BUNDLE").text();
    let lab = Lab::fresh(&old);
    run(&lab, &old, &["apply"]).ok();
    lab.host("m1", &format!("{BUDGET} --min-available 2")).ok();
    run(&lab, &new, &["apply", "--bundle", &bundle]).exits(3).finding("cluster.version");

    let writer = Writer::start(&lab, &scratch);
    let (address, asking) =
        (lab.host("m1", "kubectl -n hello get service hello -o jsonpath={.spec.clusterIP}").text(), "/run/asking");
    let ask = format!(
        r#"timeout 2 bash -c 'exec 3<>/dev/tcp/{address}/80; printf "GET / HTTP/1.0\r\n\r\n" >&3; grep -q Hello <&3'"#
    );
    let asks = format!(
        "touch {asking}; while [ -e {asking} ]; do if {ask}; then echo served; else echo lost; fi; sleep 0.5; done"
    );
    let reader = Running::start(&mut lab.control_command(&["exec", "--host", "m1", "--", "bash", "-c", &asks]));

    let mut first = lab.spawn(&["upgrade", "-i", &new, "--bundle", &bundle, "--drain-timeout", "25", "--yes"]);
    first.wait_for("changed  masters/api-server@");
    first.signal(Signal::SIGKILL);
    first.wait().exits(137);
    run(&lab, &new, &["resume", "--bundle", &bundle, "--yes"])
        .exits(1)
        .says("pod hello/hello-")
        .says("disruption budget");
    assert!(!lab.host("m1", "kubectl get nodes").text().contains("SchedulingDisabled"));
    lab.host("m1", &format!("{BUDGET} --min-available 1")).ok();
    run(&lab, &new, &["resume", "--bundle", &bundle, "--yes"]).ok();

    writer.finish(&lab);
    lab.host("m1", &format!("rm {asking}")).ok();
    let answers = reader.wait().text();
    assert_eq!((answers.contains("served"), answers.matches("lost").count()), (true, 0));
    let nodes = lab.host("m1", "kubectl get nodes --no-headers").text();
    assert_eq!((nodes.matches(" Ready ").count(), nodes.matches("v1.34.3").count()), (4, 4), "{nodes}");
    assert!(
        ["m1", "m2", "m3"]
            .iter()
            .any(|host| lab.host(host, "test -s /var/lib/etcd-snapshots/before-1.34.3.db").succeeded())
    );
}
