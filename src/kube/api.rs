//! Requests to the API, through whichever master answers.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::future::{FutureExt, select_ok};
use serde_json::Value;

use super::http::{Request, Response, Tls};
use super::server::Server;
use super::{failover, text_at};
use crate::cluster::Cluster;
use crate::host::Fleet;
use crate::pki::{Ca, Leaf};
use crate::sync::lock;

/// The installer's own certificate exists only in memory, and outlives any run.
const OWN_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// How long "try again later" is taken at its word: about as long as by kubectl.
const PATIENCE: Duration = Duration::from_secs(10);

/// A refusal by the API server.
#[derive(Debug, thiserror::Error)]
#[error("{message} (HTTP {status})")]
pub struct ApiError {
    pub status: u16,
    pub message: String,
}

impl ApiError {
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        error.downcast_ref::<Self>().map(|error| error.status)
    }
}

/// It dials each master's API server from that master, so it proves nothing about the balancer.
#[derive(Clone)]
pub struct Api(Arc<Inner>);

struct Inner {
    masters: Vec<Server>,
    /// The inventory's, and then those that some API server has yet to leave.
    ports: Vec<u16>,
    tls: Tls,
    /// The master that answered last.
    preferred: AtomicUsize,
    /// Discovery documents by `apiVersion`. Those who need the same one wait for one request.
    resources: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Value>>>>,
}

impl Api {
    pub fn new(cluster: &Cluster, fleet: &Fleet, ca: &Ca, ports: Vec<u16>) -> Result<Self> {
        let credential = ca.issue(&Leaf::client("installer", Some("system:masters")), OWN_LIFETIME)?;
        Ok(Self(Arc::new(Inner {
            masters: cluster
                .masters()
                .iter()
                .map(|host| fleet.get(&host.name).map(Server::new))
                .collect::<Result<_, _>>()?,
            ports,
            tls: Tls::new(&ca.cert, Some(&credential))?,
            preferred: AtomicUsize::new(0),
            resources: Mutex::default(),
        })))
    }

    /// Reads the CA from a master, and speaks to that one first.
    pub async fn connect(cluster: &Cluster, fleet: &Fleet) -> Result<Self> {
        let (master, ca) = Self::read_ca(cluster, fleet, "ca").await?;
        let api = Self::new(cluster, fleet, &ca, vec![cluster.master_port()])?;
        api.prefer(&master);
        Ok(api)
    }

    /// The first master to answer with the CA `STEM.crt`, and that CA.
    pub async fn read_ca(cluster: &Cluster, fleet: &Fleet, stem: &str) -> Result<(String, Ca)> {
        let (cert, key) = (&format!("{stem}.crt"), &format!("{stem}.key"));
        let attempts = cluster.masters().into_iter().map(|host| {
            async move {
                let found = fleet.get(&host.name)?.read_pki(&[cert, key]).await?;
                let pair = found.get(cert).zip(found.get(key));
                let (cert, key) = pair.with_context(|| format!("{} has no cluster installed", host.name))?;
                anyhow::Ok((host.name.clone(), Ca::import(cert.expose(), key)?))
            }
            .boxed()
        });
        let attempts: Vec<_> = attempts.collect();
        anyhow::ensure!(!attempts.is_empty(), "the inventory has no master");
        Ok(select_ok(attempts).await.context("no master could give the cluster's CA")?.0)
    }

    pub fn prefer(&self, master: &str) {
        if let Some(index) = self.0.masters.iter().position(|server| server.master.name() == master) {
            self.0.preferred.store(index, Ordering::Relaxed);
        }
    }

    /// The administrator's TLS settings, for dialling an API server some other way.
    pub fn tls(&self) -> &Tls {
        &self.0.tls
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, None).await
    }

    /// `None` where there is no such object.
    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        match self.get(path).await {
            Err(error) if ApiError::status_of(&error) == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(self.send("GET", path, None).await?.text())
    }

    /// A request whose answer is JSON. The body comes with its content type.
    pub async fn call(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Value> {
        let body = body.map(|(content_type, value)| (content_type, Bytes::from(value.to_string())));
        let response = self.send(method, path, body).await?;
        serde_json::from_slice(&response.body).with_context(|| format!("the answer to {method} {path} is not JSON"))
    }

    /// The collection that holds objects of a kind and whether it is namespaced, or `None` where the
    /// API does not serve the kind yet.
    pub(super) async fn resource(&self, api_version: &str, kind: &str) -> Result<Option<(String, bool)>> {
        let pick = |list: &Value| {
            let mut resources = super::items(list, "/resources").iter();
            let found = resources.find(|entry| entry["kind"] == kind && !text_at(entry, "/name").contains('/'))?;
            Some((text_at(found, "/name").to_owned(), found["namespaced"] == true))
        };
        let known = lock(&self.0.resources).entry(api_version.to_owned()).or_default().clone();
        let mut list = known.lock().await;
        if pick(&list).is_none() {
            *list = self.find(&super::json::group_path(api_version)).await?.unwrap_or_default();
        }
        Ok(pick(&list))
    }

    async fn send(&self, method: &str, path: &str, body: Option<(&str, Bytes)>) -> Result<Response> {
        let Inner { masters, ports, tls, preferred, .. } = &*self.0;
        let timeout = Duration::from_secs(30);
        let request = &Request { method, body, timeout, ..Request::get("127.0.0.1", 0, path, Some(tls)) };
        let send = |index: usize| async move {
            let mut answer = Err(anyhow::anyhow!("the API has no port"));
            for port in ports {
                answer = masters[index].send(Request { port: *port, ..request.clone() }).await;
                if answer.is_ok() {
                    break;
                }
            }
            answer
        };
        accepted(failover::ask(masters.len(), preferred, PATIENCE, send).await?)
    }
}

fn accepted(response: Response) -> Result<Response> {
    if (200..300).contains(&response.status) {
        return Ok(response);
    }
    let status = serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
    let message = status["message"].as_str().map_or_else(|| response.text().trim().to_owned(), str::to_owned);
    Err(ApiError { status: response.status, message }.into())
}
