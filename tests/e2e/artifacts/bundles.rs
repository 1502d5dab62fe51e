//! Installing from a bundle, or from a mirror of one.

use std::time::Instant;

use installer::artifacts::{BundleWriter, Wanted, unavailable};
use installer::cluster::{Arch, Cluster};
use installer::digest::sha256_hex;

use super::server::{Fault, Server};
use super::site::{Site, assert_says, content, read};

async fn only_reason(site: &Site, cluster: &Cluster, wanted: &[Wanted]) -> String {
    let findings = unavailable(&site.artifacts(cluster).prefetch(wanted).await);
    assert_eq!(findings.len(), 1, "{findings:?}");
    findings[0].evidence.concat()
}

#[tokio::test]
async fn a_bundle_supplies_everything_without_the_network() {
    let site = Site::new();
    let artifacts = site.artifacts(&site.bundled());
    site.server.state().requests.clear();
    assert_eq!(artifacts.prefetch(&site.wanted()).await, []);
    assert!(read(&artifacts, "host-local").await.unwrap() == content("host-local", "amd64"));
    let pause = artifacts.image("pause", Arch::Amd64).await.unwrap();
    assert_eq!((pause.reference.as_str(), pause.archive.is_some()), ("registry.k8s.io/pause:3.10.2", true));
    assert_eq!(site.server.state().requests.len(), 0);
}

#[tokio::test]
async fn a_bundle_for_something_else_is_refused() {
    let site = Site::new();
    let mut cluster = site.bundled();
    let arm = installer::artifacts::wanted(&cluster, |_| Some(Arch::Arm64));
    assert_says(&only_reason(&site, &cluster, &arm).await, "it is for amd64 hosts, not arm64");
    cluster.kubernetes.version = "1.33.4".to_owned();
    assert_says(&only_reason(&site, &cluster, &site.wanted()).await, "Kubernetes 1.36.4, and 1.33.4 is needed");
    for (file, reason) in [
        ("site.toml", "not a file that `installer bundle` wrote"),
        ("", "a directory without a whole bundle for Kubernetes 1.33.4"),
        ("no", "opened"),
    ] {
        cluster.artifacts.bundle = Some(site.path(file));
        assert_says(&only_reason(&site, &cluster, &site.wanted()).await, reason);
    }
}

#[tokio::test]
async fn a_bundle_that_is_cut_anywhere_is_refused() {
    let site = Site::new();
    let (cluster, wanted) = (site.bundled(), site.wanted());
    let whole = std::fs::read(site.path("site.bundle")).unwrap();
    for length in (512..whole.len()).step_by(512).chain([20, 777, whole.len() - 1]) {
        std::fs::write(site.path("site.bundle"), &whole[..length]).unwrap();
        assert_says(&only_reason(&site, &cluster, &wanted).await, "cut short");
    }
}

#[tokio::test]
async fn a_damaged_bundle_is_refused_with_a_cold_cache_or_a_warm_one() {
    let site = Site::new();
    let cluster = site.bundled();
    let whole = std::fs::read(site.path("site.bundle")).unwrap();
    let replace = |bytes: &[u8]| {
        std::fs::write(site.path("next"), bytes).unwrap();
        std::fs::rename(site.path("next"), site.path("site.bundle")).unwrap();
    };
    let kubelet = ("kubelet for amd64", "kubelet is damaged");
    for (inside, reason) in [kubelet, kubelet, ("pause:3.10.2", "index.json is damaged"), ("blobs/sha256", "damaged")] {
        let mut damaged = whole.clone();
        damaged[whole.windows(inside.len()).position(|window| window == inside.as_bytes()).unwrap()] ^= 1;
        replace(&damaged);
        assert_says(&only_reason(&site, &cluster, &site.wanted()).await, reason);
        replace(&whole);
        assert!(read(&site.artifacts(&cluster), "kubelet").await.unwrap() == content("kubelet", "amd64"));
    }
}

#[tokio::test]
async fn an_unpacked_bundle_is_a_mirror() {
    let (site, mirror) = (Site::new(), Server::start());
    let mut cluster = site.bundled();
    let bundle = std::fs::File::open(cluster.artifacts.bundle.take().unwrap()).unwrap();
    for member in tar::Archive::new(bundle).entries().unwrap().flatten() {
        let path = format!("/k8s/{}", member.path().unwrap().display());
        mirror.put(&path, std::io::read_to_string(member).unwrap());
    }
    cluster.artifacts.mirror = Some(format!("{}/k8s", mirror.url));
    let etcd = format!("/k8s/blobs/sha256/{}", sha256_hex(content("etcd", "amd64")));
    mirror.put(&etcd, content("other", "amd64"));
    assert_says(&only_reason(&site, &cluster, &site.wanted()).await, "is damaged");
    mirror.put(&etcd, content("etcd", "amd64"));
    mirror.fail(&etcd, [Fault::CutAfter(7)]);
    assert_eq!(site.artifacts(&cluster).prefetch(&site.wanted()).await, []);
    assert_eq!(mirror.ranges(&etcd), ["", "", "", "bytes=7-"]);

    // A later release may add kinds of artifact without a new version of the format.
    let index = String::from_utf8(mirror.state().files["/k8s/index.json"].clone()).unwrap();
    let publish = |index: String| {
        mirror.put("/k8s/index.json.sha256", sha256_hex(&index));
        mirror.put("/k8s/index.json", index);
    };
    publish(index.replace(r#""artifacts": ["#, r#""artifacts": [{"kind": "chart", "name": "x"},"#));
    assert_eq!(site.artifacts(&cluster).prefetch(&site.wanted()).await, []);
    publish(index.replace(r#""version": 1"#, r#""version": 2"#));
    assert_says(&only_reason(&site, &cluster, &site.wanted()).await, "format version 2");
}

#[tokio::test]
async fn a_bundle_that_names_no_components_is_of_etcd_3_5_and_needs_no_etcdutl() {
    let (site, mirror) = (Site::new(), Server::start());
    let index =
        r#"{"format": "installer-bundle", "version": 1, "kubernetes": "1.34.3", "os_packages": [], "artifacts": []}"#;
    mirror.put("/index.json", index);
    mirror.put("/index.json.sha256", sha256_hex(index));
    let mut cluster = site.cluster();
    cluster.artifacts.mirror = Some(mirror.url.clone());
    let cluster = installer::engine::route::of_new_cluster(&cluster, &site.artifacts(&cluster).offers().await).unwrap();
    assert_eq!((cluster.kubernetes.version.as_str(), cluster.release().containerd.major), ("1.34.3", 1));
    let wanted = installer::artifacts::wanted(&cluster, |_| Some(Arch::Amd64));
    let wants = |name: &str| wanted.contains(&Wanted::Binary(name.to_owned(), Arch::Amd64));
    assert!(wants("etcdctl") && !wants("etcdutl"));
}

#[tokio::test]
async fn a_mirror_that_is_down_is_one_finding() {
    let site = Site::new();
    let mut cluster = site.cluster();
    let never_listens = tokio::net::TcpSocket::new_v4().unwrap();
    never_listens.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    cluster.artifacts.mirror = Some(format!("http://me:hunter2@{}", never_listens.local_addr().unwrap()));
    let reason = only_reason(&site, &cluster, &site.wanted()).await;
    assert_says(&reason, "cannot be reached from this machine: Connection refused");
    assert!(!reason.contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "benchmark"]
async fn bench_cache() {
    let site = Site::new();
    let (mut writer, mut wanted) = (BundleWriter::new("1.36.4", site.cluster().release().components()), Vec::new());
    for number in 0..20 {
        let name = format!("binary{number}");
        std::fs::write(site.path(&name), vec![number; 25_000_000]).unwrap();
        writer.add_binary(&name, Arch::Amd64, &site.path(&name)).unwrap();
        wanted.push(Wanted::Binary(name, Arch::Amd64));
    }
    writer.write(&site.path("site.bundle")).unwrap();
    let mut cluster = site.cluster();
    cluster.artifacts.bundle = Some(site.path("site.bundle"));
    for state in ["cold", "warm", "warm"] {
        let (artifacts, start) = (site.artifacts(&cluster), Instant::now());
        assert_eq!(artifacts.prefetch(&wanted).await, []);
        let (prefetch, start) = (start.elapsed(), Instant::now());
        artifacts.binary("binary0", Arch::Amd64).await.unwrap();
        println!("{state} cache, 20 files, 500 MB: prefetch {prefetch:.2?}, then one look-up {:.2?}", start.elapsed());
    }
}
