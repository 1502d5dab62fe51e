use serde_json::{Value, json};

use super::{Cluster, PLATFORM};

/// What the test pushes: a web server on Headlamp's port.
pub const PUSHED: &str = "registry.apps.lab.test/team/web:1";

pub fn an_application_is_reached_over_tls(cluster: &Cluster) {
    cluster.sees("curl -sS -m 5 --cacert cluster-ca.crt https://greeter.apps.lab.test/", "Good morning");
    cluster.sees("curl -sS -m 5 http://greeter.apps.lab.test/", "Good morning");
    cluster.seat("kubectl -n greeter get ingress greeter -o jsonpath={.spec.ingressClassName}").ok().says("traefik");
    cluster.seat("helm -n greeter status greeter").ok().says("STATUS: deployed");
}

pub fn a_pushed_image_runs_on_another_node(cluster: &Cluster) {
    let curl = "curl -sS -m 20 --cacert cluster-ca.crt";
    let registry = "https://registry.apps.lab.test";
    cluster.sees(&format!("{curl} {registry}/v2/"), "UNAUTHORIZED");
    cluster.seat(&format!("{curl} -u admin:guess {registry}/v2/")).says("UNAUTHORIZED");
    cluster.seat("curl -sS -m 5 http://registry.apps.lab.test/v2/").says("404");

    let kind = "application/vnd.oci.image.manifest.v1+json";
    let busybox = format!("http://{}:5000/v2/library/busybox", cluster.lab.hub());
    let get = |path: &str| -> Value {
        serde_json::from_str(&cluster.seat(&format!("curl -fsS -H 'Accept: {kind}' {busybox}/{path}")).text()).unwrap()
    };
    let mut manifest = get("manifests/1.37.0");
    let mut config = get(&format!("blobs/{}", manifest["config"]["digest"].as_str().unwrap()));
    let serve = "echo pushed >/tmp/index.html && exec timeout 900 httpd -f -p 4466 -h /tmp";
    config["config"]["Entrypoint"] = json!(["sh", "-c", serve]);
    let config = config.to_string();
    manifest["config"]["digest"] = format!("sha256:{}", installer::digest::sha256_hex(&config)).into();
    manifest["config"]["size"] = config.len().into();
    cluster.files.write("config", config);
    cluster.files.write("manifest", manifest.to_string());
    let layer = manifest["layers"][0]["digest"].as_str().unwrap();
    let push = format!(
        r#"curl -fsS -o layer {busybox}/blobs/{layer}
        password=$(kubectl -n installer-registry get secret registry-login -o jsonpath={{.data.password}} | base64 -d)
        send() {{ {curl} -f -u "admin:$password" "$@"; }}
        for blob in layer config; do
          place=$(send -X POST -o /dev/null -w '%header{{location}}' {registry}/v2/team/web/blobs/uploads/)
          send -T $blob "{registry}$place&digest=sha256:$(sha256sum $blob | cut -d' ' -f1)"
        done
        send -T manifest -H 'Content-Type: {kind}' {registry}/v2/team/web/manifests/1
        kubectl run pushed --image {PUSHED} --overrides '{{"spec": {{"nodeName": "master1.lab.test"}}}}'
        kubectl wait --for condition=Ready pod/pushed --timeout 30s || {{ kubectl describe pod pushed; false; }}"#
    );
    cluster.seat(&push).ok();
    cluster.sees("kubectl exec pushed -- cat /tmp/index.html", "pushed\n");
    cluster.lab.host("infra1", "ls /var/lib/installer-registry/docker/registry/v2/repositories/team").ok().says("web");

    // The nodes connect to the Service's port 5000, and the router to its other one.
    let manifest = format!("v2/team/web/manifests/sha256:{}", installer::digest::sha256_hex(manifest.to_string()));
    let with_the_nodes_login = format!(
        r#"kubectl -n installer-registry port-forward service/registry 5000 5001 >/dev/null & trap "kill $!" EXIT
        send() {{ curl -sk --retry 9 --retry-connrefused -o /dev/null -w '%{{http_code}} ' -H 'Accept: {kind}' -H '{}' "$@"; }}
        for port in 5000 5001; do
          send -X POST https://127.0.0.1:$port/v2/team/web/blobs/uploads/
          for method in DELETE GET; do send -X $method https://127.0.0.1:$port/{manifest}; done
        done"#,
        nodes_login(cluster)
    );
    assert_eq!(cluster.seat(&with_the_nodes_login).text(), "405 405 200 401 401 401");
}

/// As a header.
pub fn nodes_login(cluster: &Cluster) -> String {
    let file = "/etc/containerd/certs.d/registry.apps.lab.test/hosts.toml";
    format!("Authorization: {}", cluster.lab.host("master1", &format!("grep -o 'Basic [^\"]*' {file}")).text())
}

pub fn the_export_is_read_by_a_node_and_by_no_other_host(cluster: &Cluster) {
    let volume = "kubectl get pv data -o jsonpath='{.spec.nfs.server}{.spec.nfs.path} {.status.phase}'";
    assert_eq!(cluster.seat(volume).text(), "198.18.0.9/exports/data Available");
    cluster.lab.host("lb2", "echo exported >/exports/data/note").ok();
    let read = |host| {
        cluster.lab.apt_install(host, "libnfs-utils");
        cluster.lab.host(host, "timeout 20 nfs-cat 'nfs://198.18.0.9/exports/data/note?version=4'")
    };
    assert_eq!(read("infra1").text(), "exported");
    assert!(!read("lb1").succeeded());
}

pub fn the_hosts_with_the_images_and_the_volumes_cannot_leave(cluster: &Cluster) {
    cluster.lab.json("remove", &["infra1", "--yes"]).exits(3).finding("host.holds-data");
    cluster.lab.json("remove", &["lb2", "--yes"]).exits(2).finding("host.holds-data");
    let without_registry = cluster.files.edited(PLATFORM, |text| text + "[hosted.registry]\nenabled = false");
    let foreseen = cluster.lab.installer(&["remove", "-i", &without_registry, "infra1", "--dry-run"]);
    foreseen.ok().says("-  CLIENT { Clients = 198.18.0.21;");
}

pub fn the_last_volume_to_leave_is_no_longer_exported(cluster: &Cluster) {
    let text = std::fs::read_to_string(cluster.files.path("lab-platform.toml")).unwrap();
    let text = text.replace("[[nfs.volumes]]\nname = \"data\"\nsize = \"10Gi\"", "");
    cluster.apply(&cluster.files.write("lab-platform.toml", text), &[]).ok().says("end the NFS exports");
    assert!(
        !cluster.lab.host("infra1", "timeout 5 nfs-cat 'nfs://198.18.0.9/exports/data/note?version=4'").succeeded()
    );
    cluster.lab.host("lb2", "cat /exports/data/note; systemctl is-active port-filter").exits(4).says("exported");
}
