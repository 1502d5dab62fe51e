//! `installer rotate`.

use std::collections::BTreeSet;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::site::Site;
use super::{ROUTERS, ha_with_router, record, run};
use crate::install::steps;
use crate::support::{Lab, Running, Scratch, Visitor, Writer, eventually, seeded};

const TOKEN_SECRET: &str = "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, \
    metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}}";
const ETCDCTL: &str = "etcdctl --endpoints https://127.0.0.1:2379 --cacert /etc/kubernetes/pki/etcd/ca.crt";

/// The API's HTTP status for a client with these arguments of curl.
fn answer_to(lab: &Lab, login: &str) -> String {
    lab.seat(&format!("curl -sk -m 9 -o /dev/null -w %{{http_code}} {login} https://api.lab.test:8443/api")).text()
}

/// curl's arguments for each kind of credential, as it is now.
fn credentials(lab: &Lab, scratch: &Scratch, name: &str) -> [String; 3] {
    let pem = scratch.write(name, lab.host("master1", "cat /etc/kubernetes/pki/admin.{crt,key}").text());
    let tokens = ["create token default", "get secret lasting -o jsonpath={.data.token} | base64 -d"].map(|command| {
        let token = || Some(lab.host("master1", &format!("kubectl {command}")).text()).filter(|it| !it.is_empty());
        format!("-H 'Authorization: Bearer {}'", eventually("a token", token))
    });
    [format!("--cert {pem}"), tokens[0].clone(), tokens[1].clone()]
}

/// Only a CoreDNS and a router that still reach the API know of a new Service.
fn a_new_service_is_served(lab: &Lab, name: &str) {
    let host = format!("{name}-hello.apps.lab.test");
    let create = format!(
        "kubectl -n hello expose deployment hello --name {name} --port 80 --target-port 8080
        kubectl -n hello create ingress {name} --rule '{host}/*={name}:80'"
    );
    lab.host("master1", &create).ok();
    let by_name =
        format!("kubectl -n hello exec deployment/hello -- wget -qO- -T 3 http://{name}.hello.svc.cluster.local.");
    eventually("CoreDNS", || lab.host("master1", &by_name).succeeded().then_some(()));
    for router in ROUTERS.split(' ') {
        eventually("the router", || {
            lab.seat(&format!("curl -fsS -m 3 -H 'Host: {host}' {router}")).succeeded().then_some(())
        });
    }
}

#[test]
#[ignore = "slow: rotates every key of eight hosts, and restores"]
fn each_key_is_replaced_under_load_and_an_older_backup_restores() {
    let scratch = Scratch::new();
    let lab = ha_with_router(&scratch);
    let installer = |words: &[&str]| run(&lab, lab.inventory(), words);
    let secrets = format!(
        "for n in $(seq 30); do kubectl create secret generic s$n --from-literal=word=kept; done; kubectl create -f - <<<'{TOKEN_SECRET}'"
    );
    lab.host("master1", &format!("{secrets}; cp -r /etc/kubernetes/pki/etcd /root/old")).ok();
    let readable = || lab.host("master1", "kubectl get secrets -A -o yaml | grep -c 'word: a2VwdA=='").text();
    let (old, id) = (credentials(&lab, &scratch, "old.pem"), record(&lab, "node1", "cluster")["cluster_id"].clone());
    let answers = |logins: &[String; 3]| logins.clone().map(|login| answer_to(&lab, &login));
    let backup = scratch.path("before.backup");
    installer(&["backup", &backup, "--no-encryption"]).ok();

    let asked = installer(&["rotate", "ca"]).exits(2).finding("operation.destroys");
    assert!(asked.evidence.iter().any(|line| line.contains("kube-system/coredns")), "{asked:?}");
    assert!(!asked.evidence.iter().any(|line| line.contains("hello")));
    let (writer, visitor) = (Writer::start(&lab, &scratch), Visitor::start(&lab, &scratch, ROUTERS));
    let renew = format!("installer kubeconfig -i {} >$KUBECONFIG.new; mv $KUBECONFIG.new $KUBECONFIG", lab.inventory());
    for stage in ["trust", "reissue"] {
        installer(&["rotate", "ca", "--yes", "--stop-after", stage]).ok();
        lab.seat(&renew).ok();
    }
    assert_eq!(answers(&old), ["200"; 3]);
    lab.json("status", &["--check"]).ok().says("rotation.unfinished");
    installer(&["rotate", "encryption"]).exits(3).finding("rotation.unfinished");
    installer(&["resume"]).ok().says("has only its new CAs");
    assert_eq!(answers(&old), ["401", "200", "200"]);
    let with = |directory: &str| {
        format!("{ETCDCTL} --cert {directory}/healthcheck-client.crt --key {directory}/healthcheck-client.key")
    };
    lab.host("master1", &format!("! {} get health", with("/root/old"))).ok();
    let aggregated = "kubectl -n kube-system get configmap extension-apiserver-authentication -o yaml | grep -c BEGIN";
    assert_eq!(lab.host("master1", aggregated).text(), "2");

    installer(&["rotate", "service-account", "--yes"]).ok().says("default/lasting");
    assert_eq!(answers(&old), ["401"; 3]);
    assert_eq!(answers(&credentials(&lab, &scratch, "new.pem")), ["200"; 3]);
    let with_first_key = format!(
        "{} get --prefix /registry/secrets/ | grep -ac secretbox:v1:key1: || true",
        with("/etc/kubernetes/pki/etcd")
    );
    assert_ne!(lab.host("master1", &with_first_key).text(), "0");
    installer(&["rotate", "encryption"]).ok();
    assert_eq!([lab.host("master1", &with_first_key).text(), readable()], ["0", "30"]);
    lab.host("master2", "! grep key1 /etc/kubernetes/pki/encryption.json").ok();
    visitor.finish();
    writer.finish(&lab);
    a_new_service_is_served(&lab, "rotated");
    assert_eq!(record(&lab, "node1", "cluster")["cluster_id"], id);
    assert_eq!(steps(&installer(&["apply", "--dry-run"]).ok(), "would_change"), [""; 0]);

    installer(&["restore", &backup, "--yes"]).ok();
    assert_eq!((answers(&old), readable()), (["401"; 3].map(String::from), "30".to_owned()));
    a_new_service_is_served(&lab, "restored");
    assert_eq!(steps(&installer(&["apply", "--dry-run"]).ok(), "would_change"), [""; 0]);
}

/// A moment is a number of finished changes and then some milliseconds, so it does not depend on the machine's speed.
#[test]
#[ignore = "slow: resumes ten times"]
fn killed_at_ten_moments_it_resumes_to_one_ca() {
    /// Well under the rotation's number of changes, as one that a kill cuts off is never reported.
    const CHANGES_PER_KILL: u64 = 11;
    let hosts = [("m1", "master load-balancer"), ("m2", "master"), ("m3", "master"), ("n1", "node")];
    let mut site = Site::new("", &hosts, Scratch::new());
    site.install();
    let own = installer::pki::Ca::generate("site").unwrap();
    site.files.write("ca.crt", own.cert.replace('\n', "\r\n"));
    site.files.write("ca.key", own.key.expose());
    site.settings = "ca = { certificate = 'ca.crt', key = 'ca.key' }".into();
    site.run(&["apply"]).exits(3).says("installer rotate ca");
    let cas = |host: &str, files: &str| site.lab.host(host, &format!("cd /etc/kubernetes/pki; cat {files}")).text();
    let (old, mut random) = (cas("m1", "ca.crt etcd/ca.crt front-proxy-ca.crt"), seeded(1));
    let finished = |run: &Running| run.output().matches(r#""outcome":"changed""#).count() as u64;
    let mut done = 0;
    for kill in 0..10 {
        let verb: &[&str] = if kill == 0 { &["rotate", "ca"] } else { &["resume"] };
        let mut run = site.lab.spawn(&[verb, &["-i", &site.path, "--yes", "--output", "json"]].concat());
        let changes = kill * CHANGES_PER_KILL + 1 + random(CHANGES_PER_KILL);
        while run.is_running() && (finished(&run) == 0 || done + finished(&run) < changes) {
            std::thread::sleep(Duration::from_millis(5));
        }
        std::thread::sleep(Duration::from_millis(random(400)));
        done += finished(&run);
        assert!(run.is_running(), "it ended after {done} changes: {}", run.wait());
        run.signal(Signal::SIGKILL);
        let output = run.wait().exits(137).stdout;
        let stage = output.rsplit("Stage ").next().unwrap().chars().next().unwrap();
        println!("killed in stage {stage} at {}", output.lines().last().unwrap().chars().take(110).collect::<String>());
    }
    site.converges(&["resume", "--yes"]).says("has only its new CAs");
    let of_masters = BTreeSet::from(["m1", "m2", "m3"].map(|host| cas(host, "ca.crt etcd/ca.crt front-proxy-ca.crt")));
    let new = of_masters.first().unwrap();
    assert_eq!((of_masters.len(), new.matches("BEGIN").count()), (1, 3));
    assert!(installer::pki::certificates(&old).iter().all(|ca| !new.contains(ca.trim())));
    assert_eq!(cas("n1", "ca.crt"), cas("m1", "/etc/haproxy/kubernetes-ca.crt"));
    assert_eq!(cas("n1", "ca.crt"), own.cert.trim());
    site.run(&["rotate", "ca", "--yes"]).exits(3).finding("pki.own-ca");
}
