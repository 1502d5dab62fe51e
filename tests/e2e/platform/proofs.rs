//! One fault for each proof of the platform's parts.

use super::{Cluster, PLATFORM};
use crate::health::{both_name, unhealthy};
use crate::install::steps;
use crate::support::eventually;

/// It follows the stage that turns the console on.
pub fn each_names_what_is_broken(cluster: &Cluster) {
    let (lab, inventory) = (&cluster.lab, cluster.files.path(PLATFORM.rsplit('/').next().unwrap()));
    let status = || lab.installer(&["status", "-i", &inventory, "--check", "--output", "json"]);
    let uploads = "/var/lib/installer-registry/docker/registry/v2/repositories/installer/verify/_uploads";
    lab.host("infra1", &format!("rm -rf {uploads}; touch {uploads}")).ok();
    let console = "kubectl -n installer-console annotate --overwrite ingress console traefik.ingress.kubernetes.io/router.middlewares";
    cluster.seat(&format!("{console}=absent@kubernetescrd")).ok();
    for balancer in ["lb1", "lb2"] {
        lab.filter(balancer, "ip protocol 112 drop");
    }
    let holds = |host| !lab.host(host, "ip -o address show to 198.18.0.100").text().is_empty();
    eventually("both balancers to take the address", || (holds("lb1") && holds("lb2")).then_some(()));

    let proofs = ["registry-push", "console", "virtual-address"].map(str::to_owned);
    both_name(&cluster.apply(&inventory, &["--phase", "verify"]), &status(), &proofs);
    lab.host("infra1", &format!("rm {uploads}")).ok();
    cluster.seat(&format!("{console}-")).ok();
    lab.allow_all("lb1");
    lab.allow_all("lb2");
    eventually("a healthy cluster", || status().succeeded().then_some(()));

    // An NFS client that is listed as a module and does not load, and an export that is gone where it does.
    let modules = "/lib/modules/$(uname -r)";
    lab.host("infra1", &format!("mkdir -p {modules}; printf 'kernel/%s.ko:\\n' nfs nf_tables >>{modules}/modules.dep"))
        .ok();
    lab.filter("lb2", "ip saddr 198.18.0.21 tcp dport 2049 meta length gt 100 drop");
    cluster.seat("kubectl -n hello scale deployment/hello --replicas 0").ok();
    let verify = cluster.apply(&inventory, &["--phase", "verify"]).exits(1).says("it wants no pods");
    assert_eq!(steps(&verify, "failed"), ["verify/services", "verify/volumes@infra1.lab.test"], "{verify}");
    assert_eq!(unhealthy(&status().exits(1)), ["catalog/hello", "volumes@infra1.lab.test"]);
    lab.host("infra1", &format!("sed -i /nfs.ko/d {modules}/modules.dep")).ok();
    lab.allow_all("lb2");
    cluster.apply(&inventory, &[]).ok();
}
