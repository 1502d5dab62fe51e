//! The proofs that take minutes to give up, or that all others depend on.

use super::{both_name, unhealthy};
use crate::support::{HA, Lab, eventually};

#[test]
#[ignore = "slow: waits for verification to give up three times"]
fn a_frozen_member_a_frozen_api_server_and_a_node_without_pods_are_named() {
    let mut lab = Lab::installed(HA);
    lab.discard();
    let recovers = || eventually("a healthy cluster", || lab.json("status", &["--check"]).succeeded().then_some(()));
    for (unit, proof) in [("etcd", "etcd@master3.lab.test"), ("kube-apiserver", "api-server@master3.lab.test")] {
        lab.host("master3", &format!("systemctl kill -s STOP {unit}")).ok();
        let (verify, status) = (lab.json("apply", &["--phase", "verify"]), lab.json("status", &["--check"]));
        lab.host("master3", &format!("systemctl kill -s CONT {unit}")).ok();
        let failed = crate::install::steps(&verify.exits(1), "failed");
        assert!(failed.contains(&format!("verify/{proof}")), "{failed:?}");
        assert!(unhealthy(&status.exits(1)).contains(&proof.to_owned()));
        recovers();
    }

    let broken = r#"{"cniVersion": "1.0.0", "name": "other", "plugins": [{"type": "absent"}]}"#;
    lab.host("node2", &format!("echo '{broken}' >/etc/cni/net.d/00-other.conflist")).ok();
    let on_node = ["-l", "app=installer-probe", "--field-selector", "spec.nodeName=node2.lab.test"];
    lab.kubectl(&[&["-n", "kube-system", "delete", "pods", "--force"], &on_node[..]].concat()).ok();
    // Else the new pod might be put there too.
    lab.kubectl(&["cordon", "node2.lab.test"]).ok();
    let verify = lab.json("apply", &["--phase", "verify"]);
    both_name(&verify, &lab.json("status", &["--check"]), &["probe-pod@node2.lab.test".to_owned()]);
}
