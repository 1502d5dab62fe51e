//! The cluster's health at this moment. It changes nothing.

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use serde::Serialize;

use crate::cluster::{Cluster, Host};
use crate::kube::http::Tls;
use crate::kube::{Api, health, items, readiness, text_at};
use crate::pki::{LEAF_LIFETIME, Leaf};
use crate::remote::Fleet;

#[derive(Debug, Serialize)]
pub struct Health {
    /// `etcd`, `api-server`, `endpoint` or `node`; or `cluster` where nothing could be read.
    pub component: &'static str,
    pub host: String,
    pub healthy: bool,
    pub detail: String,
}

fn verdict(component: &'static str, host: &str, result: Result<String>) -> Health {
    let (healthy, detail) = (result.is_ok(), result.unwrap_or_else(|error| format!("{error:#}")));
    Health { component, host: host.to_owned(), healthy, detail }
}

pub async fn health(cluster: &Cluster, fleet: &Fleet) -> Vec<Health> {
    let access = async {
        let (api, (master, ca)) =
            tokio::try_join!(Api::connect(cluster, fleet), Api::read_ca(cluster, fleet, "etcd/ca"))?;
        anyhow::Ok((
            api,
            master,
            Tls::new(&ca.cert, Some(&ca.issue(&Leaf::client("installer", None), LEAF_LIFETIME)?))?,
        ))
    };
    let (api, master, etcd_tls) = &match access.await {
        Ok(access) => access,
        Err(error) => return vec![verdict("cluster", "", Err(error))],
    };
    let etcd = cluster.etcd().into_iter().map(|host| async move {
        let result = async { health::etcd_member(&*fleet.get(&host.name)?, etcd_tls).await }.await;
        verdict("etcd", &host.name, result.map(|()| String::new()))
    });
    let api_servers = cluster.masters().into_iter().map(|host| async move {
        let result =
            async { health::api_server(&*fleet.get(&host.name)?, "127.0.0.1", cluster.master_port(), api.tls()).await };
        verdict("api-server", &host.name, result.await.map(|()| String::new()))
    });
    let endpoint = async {
        let result = async {
            let name = endpoint(cluster, fleet).await?;
            health::api_server(&*fleet.get(master)?, &name, cluster.api.port, api.tls()).await?;
            Ok(format!("https://{name}:{}", cluster.api.port))
        };
        verdict("endpoint", master, result.await)
    };
    let (etcd, api_servers, endpoint, nodes) =
        tokio::join!(join_all(etcd), join_all(api_servers), endpoint, nodes(cluster, api));
    etcd.into_iter().chain(api_servers).chain([endpoint]).chain(nodes).collect()
}

/// The name or address that nodes dial.
pub async fn endpoint(cluster: &Cluster, fleet: &Fleet) -> Result<String> {
    if let Some(name) = &cluster.api.name {
        return Ok(name.clone());
    }
    let host = cluster.endpoint_host().context("the inventory has no master")?;
    let address = match host.address {
        Some(address) => Some(address),
        None => crate::probe::facts(cluster, fleet, host).await?.address,
    };
    Ok(address.with_context(|| format!("{} has no address", host.name))?.to_string())
}

async fn nodes(cluster: &Cluster, api: &Api) -> Vec<Health> {
    let list = match api.get("/api/v1/nodes").await {
        Ok(list) => list,
        Err(error) => return vec![verdict("node", "", Err(error))],
    };
    let by_name: std::collections::HashMap<_, _> =
        items(&list, "/items").iter().map(|node| (text_at(node, "/metadata/name"), node)).collect();
    let state = |host: &Host| {
        let node = by_name.get(host.name.as_str()).context("it has not joined")?;
        ensure!(readiness::holds(node, "Ready"), "{}", readiness::condition_message(node, "Ready"));
        Ok(text_at(node, "/status/nodeInfo/kubeletVersion").to_owned())
    };
    cluster.nodes().into_iter().map(|host| verdict("node", &host.name, state(host))).collect()
}
