//! Getting the API to accept one object, through the refusals that pass.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::{Target, failure_of};
use crate::event::{Concern, Failure};
use crate::kube::receipt::CREATED;
use crate::kube::{Api, ApiError, describe, text_at};
use crate::text::url_escape;

/// How long the API may refuse an object for a passing reason, such as a webhook that is still starting.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(90);
/// How long a new kind, namespace or right takes to be known, or a request that was cut off to be undone.
const MOMENT: Duration = Duration::from_secs(15);
/// What the API says of a Service's address or node port that is taken.
const TAKEN: &str = "is already allocated";

/// An object that need only exist.
pub(super) fn shared(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": {CREATED: "true"}}})
}

pub(super) fn is_shared(object: &Value) -> bool {
    object["metadata"]["annotations"][CREATED].is_string()
}

/// `namespace` is for an object that names none.
pub(super) async fn put(target: &Target, object: &Value, namespace: &str) -> Result<()> {
    let api = &target.ctx.api;
    let attempt = |waited: Duration| async move {
        let mut object = object.clone();
        let Some(path) = api.place(&mut object, namespace).await? else {
            let unknown = format!("the API has no kind {} in {}", object["kind"], object["apiVersion"]);
            return Err(if waited < MOMENT { anyhow!(unknown) } else { Failure::permanent(unknown).into() });
        };
        let done = match is_shared(&object) {
            true => api.create(&path, &object).await,
            false => api.apply(&path, &object, false).await.map(drop),
        };
        let Err(error) = done else { return Ok(()) };
        if error.to_string().contains(TAKEN) {
            release_own_address(api, &path, &object).await?;
        }
        if is_final(&error, waited) { bail!(Failure { is_permanent: true, ..failure_of(&error) }) } else { Err(error) }
    };
    target.wait(&format!("the API to accept {}", describe(object)), ACCEPT_TIMEOUT, attempt).await.map_err(|error| {
        failure_of(&error).about([Concern::Object(text_at(object, "/metadata/name").to_owned())]).into()
    })
}

fn is_final(error: &anyhow::Error, waited: Duration) -> bool {
    match ApiError::status_of(error) {
        Some(422) if error.to_string().contains(TAKEN) => waited >= MOMENT,
        Some(400 | 413 | 415 | 422) => true,
        // Server-side apply answers 500 to a field that the schema lacks.
        Some(500) => error.to_string().contains("failed to create typed"),
        Some(403 | 404) => waited >= MOMENT,
        _ => false,
    }
}

/// The API stores a Service's address before the Service. A request that is cut off between the two leaves the
/// address taken in that Service's name, and Kubernetes takes minutes to notice.
async fn release_own_address(api: &Api, path: &str, service: &Value) -> Result<()> {
    let address = text_at(service, "/spec/clusterIP");
    if service["kind"] != "Service" || address.is_empty() {
        return Ok(());
    }
    let claim_path = format!("/apis/networking.k8s.io/v1/ipaddresses/{}", url_escape(address));
    let Some(claim) = api.find(&claim_path).await? else { return Ok(()) };
    let (parent, own) = (&claim["spec"]["parentRef"], &service["metadata"]);
    let holder = ["/resource", "/namespace", "/name"].map(|field| text_at(parent, field));
    if holder != ["services", text_at(own, "/namespace"), text_at(own, "/name")] {
        bail!(Failure::permanent(format!("its address {address} belongs to {}/{}", holder[1], holder[2])));
    }
    if api.find(path).await?.is_none() {
        api.delete(&claim_path).await?;
    }
    Ok(())
}
