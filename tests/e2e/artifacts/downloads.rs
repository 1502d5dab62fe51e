//! The publishers' releases, over a network that fails.

use std::os::unix::fs::PermissionsExt;

use installer::artifacts::Wanted;
use installer::cluster::Arch;
use installer::digest::sha256_hex;

use super::server::Fault::{CutAfter, IgnoreRange, Status};
use super::site::{KUBELET, Site, assert_says, content, read, tar_gz};

#[tokio::test]
async fn every_binary_is_found_for_both_architectures_and_fetched_once() {
    let site = Site::new();
    let cluster = site.cluster();
    for arch in [Arch::Amd64, Arch::Arm64] {
        let mut wanted = installer::artifacts::wanted(&cluster, |_| Some(arch));
        wanted.retain(|wanted| matches!(wanted, Wanted::Binary(..)));
        let (one, other) = (site.artifacts(&cluster), site.artifacts(&cluster));
        assert_eq!(tokio::join!(one.prefetch(&wanted), other.prefetch(&wanted)), (vec![], vec![]));
        for item in &wanted {
            let Wanted::Binary(name, _) = item else { unreachable!() };
            let blob = site.artifacts(&cluster).binary(name, arch).await.unwrap();
            assert!(std::fs::read(blob.path).unwrap() == content(name, arch.as_str()), "{item}");
        }
    }
    // Six binaries with their checksums, and four files from GitHub.
    assert_eq!(site.server.state().requests.len(), 2 * (6 * 2 + 4));
}

#[tokio::test]
async fn a_broken_download_carries_on_where_it_stopped() {
    let site = Site::new();
    site.server.fail(KUBELET, [Status(503), CutAfter(5000), CutAfter(5000), CutAfter(5000)]);
    assert!(read(&site.artifacts(&site.cluster()), "kubelet").await.unwrap() == content("kubelet", "amd64"));
    assert_eq!(site.server.ranges(KUBELET), ["", "", "bytes=5000-", "bytes=10000-", "bytes=15000-"]);
}

#[tokio::test]
async fn the_next_run_carries_on_even_if_the_server_cannot() {
    let site = Site::new();
    site.server.fail(KUBELET, [CutAfter(5000), CutAfter(0), CutAfter(0), IgnoreRange]);
    assert_says(&read(&site.artifacts(&site.cluster()), "kubelet").await.unwrap_err(), "kubelet broke off");
    assert!(read(&site.artifacts(&site.cluster()), "kubelet").await.unwrap() == content("kubelet", "amd64"));
    assert_eq!(site.server.ranges(KUBELET)[3..], ["bytes=5000-"]);
}

#[tokio::test]
async fn a_wrong_file_is_refused_and_leaves_nothing_behind() {
    let (site, good) = (Site::new(), content("kubelet", "amd64"));
    for bad in [good[..100].to_vec(), content("other", "amd64"), [&good[..], b"more"].concat(), Vec::new()] {
        site.server.put(KUBELET, bad);
        assert_says(&read(&site.artifacts(&site.cluster()), "kubelet").await.unwrap_err(), "is damaged");
        for directory in ["blobs", "partial"] {
            assert_eq!(site.path("cache/artifacts/v1").join(directory).read_dir().into_iter().flatten().count(), 0);
        }
    }
    site.server.put(KUBELET, good.clone());
    assert!(read(&site.artifacts(&site.cluster()), "kubelet").await.unwrap() == good);
}

#[tokio::test]
async fn the_built_in_checksums_hold_whatever_the_server() {
    let site = Site::new();
    let mut cluster = site.cluster();
    cluster.artifacts.checksums.clear();
    // So that nothing falls back on the real registry.
    cluster.releases.kubernetes.values_mut().for_each(|release| {
        release.images.values_mut().for_each(|image| *image = image.replace("registry.k8s.io", "127.0.0.1:1"));
    });
    let mirror = cluster.registries["registry.k8s.io"].clone();
    cluster.registries.insert("127.0.0.1:1".to_owned(), mirror);
    for binary in ["runc", "etcd", "ctr", "bridge"] {
        assert_says(&read(&site.artifacts(&cluster), binary).await.unwrap_err(), "is damaged or was replaced");
    }
    let error = site.artifacts(&cluster).image("pause", Arch::Amd64).await.err().unwrap();
    assert_says(&error.to_string(), "/v2/pause/manifests/sha256:f548e0e8");
}

#[tokio::test]
async fn a_missing_file_or_a_login_page_is_named_without_the_password() {
    let site = Site::new();
    let mut cluster = site.cluster();
    cluster.artifacts.kubernetes_url = Some(format!("http://me:hunter2@{}", site.server.authority()));
    site.server.state().files.remove(KUBELET);
    let error = read(&site.artifacts(&cluster), "kubelet").await.unwrap_err();
    assert_eq!(error, format!("{}{KUBELET} answers 404 Not Found", site.server.url));
    assert_eq!(site.server.ranges(KUBELET).len(), 1);
    assert_eq!(site.server.state().requests[0].headers["authorization"], "Basic bWU6aHVudGVyMg==");
    site.server.put(&format!("{KUBELET}.sha256"), "<html>Log in</html>");
    assert_says(&read(&site.artifacts(&cluster), "kubelet").await.unwrap_err(), "a proxy's page");
}

#[tokio::test]
async fn an_archive_gives_only_the_files_that_are_expected() {
    let site = Site::new();
    let path = "containernetworking/plugins/releases/download/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz";
    let outside = site.path("outside").display().to_string();
    let archive = tar_gz(&["../bridge", "/bridge", &outside, "portmap"].map(|name| (name.to_owned(), b"x".to_vec())));
    let mut cluster = site.cluster();
    cluster.artifacts.checksums.insert(path.to_owned(), sha256_hex(&archive));
    site.server.put(&format!("/{path}"), archive);
    assert_says(&read(&site.artifacts(&cluster), "bridge").await.unwrap_err(), "holds no file bridge");
    assert_eq!(read(&site.artifacts(&cluster), "portmap").await.unwrap(), b"x");
    assert!(!site.path("outside").exists());
}

#[tokio::test]
async fn a_cached_file_that_was_changed_is_fetched_again() {
    let site = Site::new();
    let artifacts = site.artifacts(&site.cluster());
    for binary in ["kubelet", "etcd"] {
        for damage in [content("same size", "amd64"), b"short".to_vec()] {
            let path = artifacts.binary(binary, Arch::Amd64).await.unwrap().path;
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
            std::fs::write(path, damage).unwrap();
            assert!(read(&artifacts, binary).await.unwrap() == content(binary, "amd64"));
        }
    }
}

#[tokio::test]
async fn helm_and_olm_are_found_and_a_failure_is_remembered_for_the_run() {
    let site = Site::new();
    let artifacts = site.artifacts(&site.cluster());
    assert!(read(&artifacts, "helm").await.unwrap() == content("helm", "amd64"));
    let crds = "/operator-framework/operator-lifecycle-manager/releases/download/v0.46.0/crds.yaml";
    site.server.put(crds, "<html>Log in</html>");
    assert_says(&read(&artifacts, "olm-crds.yaml").await.unwrap_err(), "is damaged or was replaced");
    let tries = site.server.ranges(crds).len();
    read(&artifacts, "olm-crds.yaml").await.unwrap_err();
    assert_eq!(site.server.ranges(crds).len(), tries);
    let object = "apiVersion: v1\nkind: Namespace\nmetadata: {name: olm}\n";
    site.server.put(crds, object);
    let mut cluster = site.cluster();
    cluster.artifacts.checksums.insert(crds[1..].to_owned(), sha256_hex(object));
    assert_eq!(read(&site.artifacts(&cluster), "olm-crds.yaml").await.unwrap(), object.as_bytes());
}
