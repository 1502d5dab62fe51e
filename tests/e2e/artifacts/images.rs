//! Pulling from registries. Every name here is a loopback address.

use std::collections::HashMap;

use installer::cluster::{Arch, Cluster, Registry};
use installer::digest::sha256_hex;
use installer::secret::Secret;

use super::server::Server;
use super::site::{Site, assert_says, content, put_image};

/// The members of the image's archive.
async fn pull(site: &Site, cluster: &Cluster, image: &str, arch: Arch) -> Result<HashMap<String, String>, String> {
    let blob =
        site.artifacts(cluster).pull(&image.parse().unwrap(), arch).await.map_err(|error| format!("{error:#}"))?;
    let mut archive = tar::Archive::new(std::fs::File::open(blob.path).unwrap());
    let members = archive.entries().unwrap().flatten();
    Ok(members
        .map(|file| (file.path().unwrap().display().to_string(), std::io::read_to_string(file).unwrap()))
        .collect())
}

fn layer(arch: &str) -> String {
    sha256_hex(content("team/app", arch))
}

fn with_login(password: &str) -> Registry {
    Registry { username: Some("me".to_owned()), password: Some(Secret::new(password)), ..Registry::default() }
}

#[tokio::test]
async fn an_image_is_packed_for_the_architecture_that_is_asked_for() {
    let (site, cluster) = (Site::new(), Cluster::default());
    let digest = put_image(&site.server, "team/app", "1");
    let name = format!("{}/team/app", site.server.authority());
    for (image, arch) in [(format!("{name}:1"), Arch::Amd64), (format!("{name}@{digest}"), Arch::Arm64)] {
        let files = pull(&site, &cluster, &image, arch).await.unwrap();
        assert_eq!(files.len(), 5);
        assert!(files.contains_key(&format!("blobs/sha256/{}", layer(arch.as_str()))));
        assert_says(&files["index.json"], &format!(r#""io.containerd.image.name":"{image}""#));
    }
    let error = pull(&site, &cluster, &format!("{name}:1-amd64"), Arch::Arm64).await.unwrap_err();
    assert_says(&error, "is not built for linux/arm64");
}

#[tokio::test]
async fn every_digest_is_verified() {
    let (site, cluster) = (Site::new(), Cluster::default());
    let digest = put_image(&site.server, "team/app", "1");
    let image = format!("{}/team/app@{digest}", site.server.authority());
    site.server.put(&format!("/v2/team/app/blobs/sha256:{}", layer("amd64")), content("other", "amd64"));
    assert_says(&pull(&site, &cluster, &image, Arch::Amd64).await.unwrap_err(), "is damaged or was replaced");
    site.server.put(&format!("/v2/team/app/manifests/{digest}"), "{}");
    assert_says(&pull(&site, &cluster, &image, Arch::Arm64).await.unwrap_err(), "is damaged: its SHA-256");
}

#[tokio::test]
async fn a_token_is_fetched_with_the_password_and_kept_from_the_blob_store() {
    let (site, registry) = (Site::new(), Server::start());
    put_image(&registry, "team/app", "1");
    put_image(&site.server, "team/app", "1");
    registry.put("/token", r#"{"access_token": "t0k"}"#);
    let challenge = format!(r#"WWW-Authenticate: Bearer realm="{}/token",service="a, b""#, registry.url);
    let store = site.server.url.clone();
    registry.state().gate = Some(Box::new(move |request| {
        let proof = if request.path == "/token" { "Basic bWU6aHVudGVyMg==" } else { "Bearer t0k" };
        if request.headers.get("authorization").is_none_or(|given| given != proof) {
            return Some((401, challenge.clone()));
        }
        request.path.contains("/blobs/").then(|| (307, format!("Location: {store}{}", request.path)))
    }));
    let (image, mut cluster) = (format!("{}/team/app:1", registry.authority()), Cluster::default());
    assert_says(&pull(&site, &cluster, &image, Arch::Amd64).await.unwrap_err(), "set `username` and `password`");
    cluster.registries.insert(registry.authority().to_owned(), with_login("wrong"));
    assert_says(&pull(&site, &cluster, &image, Arch::Amd64).await.unwrap_err(), "check `username` and `password`");
    cluster.registries.insert(registry.authority().to_owned(), with_login("hunter2"));
    pull(&site, &cluster, &image, Arch::Amd64).await.unwrap();

    assert_eq!(registry.state().requests[1].query, "service=a%2C+b&scope=repository%3Ateam%2Fapp%3Apull");
    let store = &site.server.state().requests;
    assert!(store.len() == 2 && store.iter().all(|request| !request.headers.contains_key("authorization")));
}

#[tokio::test]
async fn mirrors_come_first_and_their_password_stays_with_them() {
    let (site, mirror) = (Site::new(), Server::start());
    let (name, mut cluster) = (site.server.authority(), Cluster::default());
    cluster.registries.insert(name.to_owned(), Registry { mirrors: vec![mirror.url.clone()], ..with_login("hunter2") });
    let ask_for_password = || -> super::server::Gate {
        Box::new(|request| {
            (!request.headers.contains_key("authorization")).then(|| (401, "WWW-Authenticate: Basic".to_owned()))
        })
    };
    mirror.state().gate = Some(ask_for_password());
    put_image(&mirror, "team/app", "1");
    pull(&site, &cluster, &format!("{name}/team/app:1"), Arch::Amd64).await.unwrap();
    assert_eq!(mirror.state().requests[0].query, format!("ns={}", name.replace(':', "%3A")));
    assert_eq!(site.server.state().requests.len(), 0);

    pull(&site, &cluster, &format!("{name}/pause:3.10.2"), Arch::Amd64).await.unwrap();
    site.server.state().gate = Some(ask_for_password());
    let error = pull(&site, &cluster, &format!("{name}/pause:3.10.2"), Arch::Amd64).await.unwrap_err();
    assert_says(&error, &format!("404 Not Found; then {}/v2/pause/manifests/3.10.2 answers 401", site.server.url));
}
