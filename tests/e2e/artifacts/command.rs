//! `installer bundle`, as its user runs it.

use std::process::Stdio;

use installer::cluster::Arch;

use super::site::{KUBELET, Site, assert_says, put_image};

#[test]
fn it_says_what_it_packed_and_what_the_site_must_supply() {
    let site = Site::new();
    let (status, output) = site.run("-o site.bundle --arch amd64,arm64");
    println!("{output}");
    assert_eq!(status, 0);
    assert_says(&output, "Kubernetes 1.34.3 for amd64, arm64, 16 binaries and 3 images");
    assert_says(&output, "OS package haproxy on lb.lab.test\n");
    assert_says(&output, "downloaded runc.arm64");

    site.server.state().files.clear();
    let (status, output) = site.run("-o site.bundle --output json");
    let result: serde_json::Value = serde_json::from_str(&output).unwrap();
    assert_eq!((status, &result["os_packages"]["nftables"][0]), (0, &"one.lab.test".into()));
}

#[test]
fn processes_that_share_a_cache_fetch_once_and_write_the_same_bytes() {
    let site = Site::new();
    let start = |name| site.command(&format!("-o {name}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    for mut process in ["a", "b", "c"].map(start) {
        assert!(process.wait().unwrap().success());
    }
    let [a, b, c] = ["a", "b", "c"].map(|name| std::fs::read(site.path(name)).unwrap());
    assert!(a == b && b == c);
    assert_eq!(site.server.ranges(KUBELET).len(), 1);
}

#[tokio::test]
async fn the_images_of_the_services_are_packed() {
    let site = Site::new();
    put_image(&site.server, "team/app", "latest");
    put_image(&site.server, "team/extra", "2");
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec:\n  containers:\n    - image: team/app\n  \
               initContainers:\n    - image: busybox:1.37.0\n";
    std::fs::write(site.path("app.yaml"), pod).unwrap();
    site.add_to_inventory("[[catalog.services]]\nname = 'app'\nmanifests = ['app.yaml']\n");
    let (status, output) = site.run("-o site.bundle --image team/extra:2");
    assert_eq!(status, 0, "{output}");
    assert_says(&output, "Pod app of the service app");
    assert_says(&output, "imagePullPolicy: IfNotPresent");

    let mut cluster = site.cluster();
    cluster.artifacts.bundle = Some(site.path("site.bundle"));
    let images = site.artifacts(&cluster).workload_images(Arch::Amd64).await.unwrap();
    let names: Vec<_> = images.iter().map(|image| image.reference.as_str()).collect();
    assert_eq!(names, ["docker.io/team/app:latest", "docker.io/team/extra:2"]);
}

#[test]
fn a_failure_names_everything_that_is_missing_and_replaces_no_file() {
    let site = Site::new();
    for destination in ["site.toml", "no/such/directory", "."] {
        let (status, output) = site.run(&format!("-o {destination}"));
        assert_eq!(status, 2, "{output}");
    }
    assert_eq!(site.server.state().requests.len(), 0);

    site.server.state().files.retain(|path, _| !path.contains("kubelet") && !path.contains("etcd-io"));
    let (status, output) = site.run("-o site.bundle");
    println!("{output}");
    assert_eq!(status, 1);
    assert_says(&output, "Could not download etcd (amd64), etcdctl (amd64)");
    assert_says(&output, "kubelet.sha256 answers 404");
    assert!(!site.path("site.bundle").exists());
}
