use nix::sys::signal::Signal;

use super::{lose_etcd_data, run};
use crate::install::{etcd_status, inventory};
use crate::support::{Lab, Running, Scratch, Writer, binaries};

const BUDGET: &str =
    "kubectl -n hello delete pdb hello --ignore-not-found; kubectl -n hello create pdb hello --selector app=hello";

#[test]
#[ignore = "slow, and needs INSTALLER_BINARIES: an install, and two upgrades of one host at a time"]
fn from_1_34_to_1_36_under_load_and_killed_half_way_and_then_restored() {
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
    let (old, new, bundle) = (at("1.34"), at("1.36"), scratch.path("bundles"));
    let built = ["1.35", "1.36"].map(|minor| (minor, Lab::bundle_for(minor, &["--binaries", &binaries(minor)])));
    let offer = |(minor, file): &(&str, String)| std::os::unix::fs::symlink(file, format!("{bundle}/{minor}")).unwrap();
    let lab = Lab::fresh_with(&old, &["--binaries", &binaries("1.34")]);
    run(&lab, &old, &["apply"]).ok();
    lab.host("m1", "containerd --version").ok().says(" 1.7.");

    std::fs::create_dir(&bundle).unwrap();
    offer(&built[0]);
    let lacking = run(&lab, &new, &["upgrade", "--bundle", &bundle, "--yes"]).exits(3).finding("artifact.unavailable");
    assert!(lacking.evidence[0].contains("without a whole bundle for Kubernetes 1.36."), "{lacking:?}");
    offer(&built[1]);
    lab.host("m1", &format!("{BUDGET} --min-available 2")).ok();
    run(&lab, &new, &["apply", "--bundle", &bundle]).exits(3).finding("cluster.version");

    let writer = Writer::start(&lab, &scratch);
    let (address, asking) =
        (lab.host("m1", "kubectl -n hello get service hello -o jsonpath={.spec.clusterIP}").text(), "/run/asking");
    let ask = format!(
        r#"timeout 2 bash -c 'exec 3<>/dev/tcp/{address}/80; printf "GET / HTTP/1.0\r\n\r\n" >&3; grep -q Hello <&3'"#
    );
    let asks = format!(
        "touch {asking}; while [ -e {asking} ]; do if said=$({ask} 2>&1); then echo served; else echo lost $? at $(date +%T.%3N) $said; fi; sleep 0.5; done"
    );
    let reader = Running::start(&mut lab.control_command(&["exec", "--host", "m1", "--", "bash", "-c", &asks]));

    let mut first = lab.spawn(&["upgrade", "-i", &new, "--bundle", &bundle, "--drain-timeout", "25", "--yes"]);
    first.wait_for("changed  masters/api-server@");
    first.signal(Signal::SIGKILL);
    first.wait().exits(137);
    run(&lab, &new, &["resume", "--bundle", &bundle, "--yes"])
        .exits(1)
        .says("pod hello/hello-")
        .says("PodDisruptionBudget hello/");
    assert!(!lab.host("m1", "kubectl get nodes").text().contains("SchedulingDisabled"));
    lab.host("m1", &format!("{BUDGET} --min-available 1")).ok();
    run(&lab, &new, &["resume", "--bundle", &bundle, "--yes"]).ok();

    writer.finish(&lab);
    lab.host("m1", &format!("rm {asking}")).ok();
    let answers = reader.wait().text();
    let lost: Vec<&str> = answers.lines().filter(|line| *line != "served").collect();
    let nodes = lab.host("m1", "kubectl get nodes --no-headers").text();
    assert_eq!((nodes.matches(" Ready ").count(), nodes.matches("v1.36.").count()), (4, 4), "{nodes}");
    assert_eq!(lab.host("m1", "kubectl get nodes -o wide").text().matches("containerd://2.").count(), 4);
    assert!(etcd_status(&lab, "m1").iter().all(|member| member["Status"]["storageVersion"] == "3.6.0"));
    for minor in ["1.35", "1.36"] {
        let has_snapshot =
            |host: &&str| lab.host(host, &format!("ls /var/lib/etcd-snapshots/before-{minor}.*.db")).succeeded();
        assert!(["m1", "m2", "m3"].iter().any(has_snapshot));
    }
    run(&lab, &new, &["status", "--check", "--bundle", &bundle]).ok();

    let backup = scratch.path("site.backup");
    lab.host("m1", "kubectl create configmap kept").ok();
    run(&lab, &new, &["backup", &backup, "--no-encryption", "--bundle", &bundle]).ok();
    lab.host("m1", "kubectl create configmap too-late").ok();
    ["m1", "m2", "m3"].iter().for_each(|host| lose_etcd_data(&lab, host));
    run(&lab, &new, &["restore", &backup, "--yes", "--bundle", &bundle]).ok();
    lab.host("m1", "kubectl get configmap kept && ! kubectl get configmap too-late").ok();
    assert!(answers.contains("served") && lost.is_empty(), "{lost:#?}");
}

#[test]
#[ignore = "slow: an install of the oldest version"]
fn what_uses_a_removed_api_is_named_before_the_upgrade() {
    const OLD: &str = "admissionregistration.k8s.io/v1beta1";
    let (scratch, bundle) = (Scratch::new(), Lab::bundle_for("1.34.3", &[]));
    let at = |version: &str, more: &str| {
        let settings = format!("kubernetes.version = '{version}'\n{more}");
        scratch.write(&format!("{version}.toml"), inventory(&settings, &[("m1", "master")]))
    };
    let old = at("1.33", &format!("kubernetes.api_server_flags.runtime-config = '{OLD}=true'"));
    let (lab, new) = (Lab::fresh(&old), at("1.34", ""));
    run(&lab, &old, &["apply"]).ok();
    let upgrade = |more: &[&str]| run(&lab, &new, &[&["upgrade", "--bundle", &bundle], more].concat());
    upgrade(&["--dry-run"]).ok();
    let binding = format!(
        "{{apiVersion: {OLD}, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: ours}}, \
         spec: {{policyName: none, validationActions: [Warn]}}}}"
    );
    lab.host("m1", &format!("printf -- '---\\n%s' '{binding}' | kubectl create -f -")).ok();
    let uses = upgrade(&[]).exits(3).finding("version.removed-api").evidence.join("\n");
    for expected in ["ours was written by kubectl-create as", "removed in 1.34, has had requests", "with kubectl/v1.33"]
    {
        assert!(uses.contains(expected), "{uses}");
    }
    upgrade(&["--skip-check", "version.removed-api"]).ok();
    lab.host("m1", "kubectl get validatingadmissionpolicybinding ours").ok();
}
