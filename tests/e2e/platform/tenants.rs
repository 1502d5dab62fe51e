//! What the admin of one namespace can and cannot do, on a cluster that had workloads before it had the rules.

use serde_json::{Value, json};

use super::{Cluster, PLATFORM};
use crate::support::Run;

const IMAGE: &str = "docker.io/library/busybox:1.37.0";
const SITE: &str = r#"
    [[access.bindings]]
    role = "admin"
    users = ["owner"]
    namespace = "shop"
    [[access.bindings]]
    role = "cluster-admin"
    users = ["owner"]
    namespace = "shop"
    [[access.bindings]]
    role = "edit"
    users = ["owner"]
    namespace = "blue-shop"
    [access.host_names]
    shop = ["*.shop.test"]
    team = ["sale-shop.apps.lab.test"]
    [[catalog.services]]
    name = "agent"
    helm.path = "agent""#;

fn pod(name: &str, more: Value) -> Value {
    let mut spec =
        json!({"containers": [{"name": "a", "image": IMAGE, "command": ["true"]}], "restartPolicy": "Never"});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

fn with_the_hosts_root() -> Value {
    json!({"volumes": [{"name": "root", "hostPath": {"path": "/"}}]})
}

fn as_owner(cluster: &Cluster, arguments: &str) -> Run {
    cluster.seat(&format!("kubectl --kubeconfig owner.conf -n shop {arguments}"))
}

pub fn what_ran_before_the_rules_keeps_running(cluster: &Cluster) {
    let job = json!({"template": {"spec": pod("a", with_the_hosts_root())["spec"]}});
    let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job}});
    let nightly = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "nightly"}, "spec": spec});
    cluster.files.write("nightly.json", nightly.to_string());
    let before = "kubectl delete validatingadmissionpolicybinding installer-pods
        for name in legacy shop blue-shop shop-dev; do kubectl create namespace $name; done
        kubectl -n legacy create -f nightly.json
        kubectl -n shop create ingress old --rule 'old.example.test/*=web:80'";
    cluster.seat(before).ok();
    // Helm waits for the hook, which cannot start until its namespace allows it.
    let metadata = json!({"name": "hook", "annotations": {"helm.sh/hook": "pre-install"}});
    let hook = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job});
    cluster.files.write("agent/templates/hook.yaml", hook.to_string());
    cluster.files.write("agent/Chart.yaml", "{apiVersion: v2, name: agent, version: 1.0.0}");

    let master_alone = |text: String| text.replace(r#"["master", "node"]"#, r#"["master"]"#) + SITE;
    let kept =
        cluster.apply(&cluster.files.edited(PLATFORM, master_alone), &[]).ok().finding("security.exempt-namespace");
    assert_eq!(
        kept.evidence,
        ["legacy: pod-security.kubernetes.io/enforce=privileged, for CronJob nightly (hostPath)"]
    );
    let run = "kubectl -n legacy create job now --from cronjob/nightly
        kubectl -n legacy wait --for condition=Complete job/now --timeout 60s
        kubectl get namespaces -l pod-security.kubernetes.io/enforce=privileged -o jsonpath={..metadata.name}";
    cluster.seat(run).ok().says("agent installer-registry installer-router legacy");
}

pub fn the_admin_of_a_namespace_stays_inside_it(cluster: &Cluster) {
    cluster.seat("installer kubeconfig -i lab-platform.toml --user owner >owner.conf").ok();
    let refused = |arguments: &str, why: &str| drop(as_owner(cluster, arguments).exits(1).says(why));
    let privileged = json!({"containers": [{"name": "a", "image": IMAGE, "securityContext": {"privileged": true}}]});
    for (more, why) in [
        (with_the_hosts_root(), "violates PodSecurity \"baseline"),
        (privileged, "violates PodSecurity \"baseline"),
        (json!({"nodeName": "master1.lab.test"}), "may not run on masters"),
        (json!({"tolerations": [{"operator": "Exists"}]}), "may not run on masters"),
        (json!({"volumes": [{"name": "a", "nfs": {"server": "198.18.0.9", "path": "/exports/data"}}]}), "NFS export"),
    ] {
        cluster.files.write("pod.json", pod("refused", more).to_string());
        refused("create -f pod.json", why);
    }
    for label in ["pod-security.kubernetes.io/enforce=privileged", "installer/allow-masters=true"] {
        refused(&format!("label namespace shop {label}"), "only an administrator");
    }
    refused("annotate namespace shop --overwrite installer/host-names=bank.test", "only an administrator");
    as_owner(cluster, "label namespace shop cost-center=7").ok();

    let serve = "sh -c 'echo open >/tmp/index.html; exec httpd -f -p 8080 -h /tmp'";
    as_owner(cluster, &format!("create deployment web --image {IMAGE} -- {serve}")).ok().says("restricted");
    as_owner(cluster, "expose deployment web --port 80 --target-port 8080").ok();
    refused("expose deployment web --name other --port 443 --external-ip 198.18.0.21", "externalIPs");
    let ingress = |host: &str| format!("create ingress web --rule '{host}/*=web:80'");
    for (arguments, why) in [
        (ingress("registry.apps.lab.test"), "may not use the host name registry.apps.lab.test"),
        (ingress("greeter.apps.lab.test"), "Use NAME-shop.apps.lab.test"),
        (ingress("web-team.apps.lab.test"), "may not use"),
        (ingress("*.apps.lab.test"), "may not use"),
        (ingress("a.b.shop.test"), "may not use"),
        (ingress(""), "a rule without a host"),
        ("create ingress web --default-backend web:80".to_owned(), "a rule without a host"),
        (ingress("web-blue-shop.apps.lab.test"), "belongs to the namespace blue-shop"),
        (ingress("sale-shop.apps.lab.test"), "belongs to the namespace team"),
        ("create ingress web --rule 'www.shop.test/*=dev-web:80'".to_owned(), "namespace shop-dev"),
        (
            ingress("www.shop.test") + " --annotation traefik.ingress.kubernetes.io/router.pathmatcher=Other",
            "pathmatcher",
        ),
    ] {
        refused(&arguments, why);
    }
    refused("-n blue-shop create ingress web --rule 'web-blue-shop.apps.lab.test/*=web:80,tls=own'", "own certificate");
    as_owner(cluster, "-n blue-shop create ingress web --rule 'web-blue-shop.apps.lab.test/*=web:80,tls'").ok();
    as_owner(cluster, "create ingress own --rule 'own.shop.test/*=web:80,tls=own'").ok();
    as_owner(cluster, "delete ingress old").ok();
    let names = ["my-web-shop.apps.lab.test", "www.shop.test", "old.example.test"];
    let rules = names.map(|name| format!("--rule '{name}/*=web:80,tls'")).join(" ");
    as_owner(cluster, &format!("create ingress web {rules}")).ok();
    cluster.sees("curl -sS -m 5 --cacert cluster-ca.crt https://my-web-shop.apps.lab.test/", "open");
    cluster.seat("curl -sS -m 5 -H 'Host: old.example.test' http://198.18.0.21/").ok().says("open");
    refused(r#"patch ingress web --type json -p '[{"op":"remove","path":"/spec/rules/0/host"}]'"#, "without a host");
}

pub fn etcd_and_nfs_admit_no_pod(cluster: &Cluster) {
    let (etcd, nfs, api) = ("198.18.0.11 2379", "198.18.0.9 2049", "198.18.0.11 8443");
    let from_pod = |node: &str, target: &str| {
        let pod =
            format!("kubectl -n kube-system get pod -l app=installer-probe --field-selector spec.nodeName={node}");
        cluster.seat(&format!("kubectl -n kube-system exec $({pod} -o name) -- nc -w 3 {target} -e true"))
    };
    for node in ["master1.lab.test", "infra1.lab.test"] {
        from_pod(node, api).ok();
        for target in [etcd, "198.18.0.11 2380", nfs] {
            from_pod(node, target).exits(1).says("refused");
        }
    }
    let from_host = || cluster.lab.host("infra1", "timeout 3 bash -c ': </dev/tcp/198.18.0.11/2379'");
    from_host().exits(1).says("refused");
    cluster.lab.host("master1", "nft delete table ip installer_ports").ok();
    crate::support::eventually("the rules to be loaded again", || (!from_host().succeeded()).then_some(()));
    let as_local_user = "setpriv --reuid 1234 --regid 1234 --clear-groups ls /exports/data";
    cluster.lab.host("lb2", as_local_user).exits(2).says("Permission denied");
}
