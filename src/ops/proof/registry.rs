//! A push to the hosted registry through the router, and a pull by a node's container runtime.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::json;

use super::router::{Route, must_be_installed};
use crate::cluster::AddOn;
use crate::digest::sha256_hex;
use crate::kube::http::{Request, Response};
use crate::ops::platform::registry::authorization;
use crate::ops::{RunContext, Target};

/// The image is the same every time, so the registry's storage does not grow.
const REPOSITORY: &str = "installer/verify";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const EMPTY_TAR: [u8; 1024] = [0; 1024];

fn digest(content: &[u8]) -> String {
    format!("sha256:{}", sha256_hex(content))
}

pub(super) async fn takes_a_push(ctx: &RunContext) -> Result<()> {
    let (route, login) = (Route::to(ctx, AddOn::REGISTRY).await?, authorization(ctx, "admin"));
    let send = async |method, path: &str, content_type, content: &[u8]| {
        let body = Some((content_type, Bytes::copy_from_slice(content)));
        accepted(route.send(Request { method, body, authorization: Some(&login), ..route.request(path) }).await?)
    };
    let layers = json!({"type": "layers", "diff_ids": [digest(&EMPTY_TAR)]});
    let config = json!({"architecture": "amd64", "os": "linux", "rootfs": layers}).to_string();
    for blob in [config.as_bytes(), &EMPTY_TAR] {
        let octets = "application/octet-stream";
        let begun = send("POST", &format!("/v2/{REPOSITORY}/blobs/uploads/"), octets, &[]).await?;
        let place: hyper::Uri = begun.location.context("the registry names no place for the upload")?.parse()?;
        let path = format!("{}?{}&digest={}", place.path(), place.query().unwrap_or_default(), digest(blob));
        send("PUT", &path, octets, blob).await?;
    }
    let descriptor =
        |kind: &str, content: &[u8]| json!({"mediaType": kind, "digest": digest(content), "size": content.len()});
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": descriptor("application/vnd.oci.image.config.v1+json", config.as_bytes()),
        "layers": [descriptor("application/vnd.oci.image.layer.v1.tar", &EMPTY_TAR)],
    });
    send("PUT", &format!("/v2/{REPOSITORY}/manifests/latest"), MANIFEST, manifest.to_string().as_bytes())
        .await
        .map(drop)
}

fn accepted(response: Response) -> Result<Response> {
    let said: String = response.text().trim().chars().take(300).collect();
    ensure!((200..300).contains(&response.status), "the push is answered with HTTP {}: {said}", response.status);
    Ok(response)
}

/// With the node's own trust and login, into a containerd namespace that the kubelet does not see. The image is
/// removed again, so that the next pull has to fetch it too.
pub(super) async fn gives_a_pull(target: &Target) -> Result<()> {
    must_be_installed(&target.ctx, AddOn::REGISTRY).await?;
    let registry = target.ctx.cluster().name_of(AddOn::REGISTRY).context("it is turned off")?;
    target.client()?.try_pull(&format!("{registry}/{REPOSITORY}:latest")).await
}
