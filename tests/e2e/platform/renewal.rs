//! `installer certs` on the certificates that no host holds.

use super::{Cluster, PLATFORM, hosted, install};
use crate::support::{Lab, Scratch};

#[test]
#[ignore = "slow: a whole install"]
fn certificates_in_secrets_are_listed_and_renewed() {
    let cluster = Cluster { lab: Lab::fresh(PLATFORM), files: Scratch::new() };
    install(&cluster);
    let certs = |verb| cluster.lab.installer(&["certs", verb, "-i", PLATFORM]).ok();
    certs("check").says("installer-router/router-tls").says("installer-registry/registry-tls");

    let curl = "curl -sS -m 5 --cacert cluster-ca.crt";
    let certificates = || {
        let held = r"kubectl -n installer-registry get secret registry-tls -o jsonpath='{.data.tls\.crt}'";
        let served = format!("{curl} -o /dev/null -w '%{{certs}}' https://greeter.apps.lab.test/");
        [cluster.seat(held).text(), cluster.seat(&served).text()]
    };
    hosted::an_application_is_reached_over_tls(&cluster);
    let before = certificates();
    certs("renew");
    cluster.sees(&format!("{curl} https://registry.apps.lab.test/v2/"), "UNAUTHORIZED");
    assert!(before.iter().zip(certificates()).all(|(old, new)| *old != new && !new.is_empty()), "{before:?}");
    cluster.is_settled(PLATFORM);

    cluster.lab.host("master1", "systemctl stop kube-apiserver").ok();
    certs("check").says("Those in Secrets were not read");
}
