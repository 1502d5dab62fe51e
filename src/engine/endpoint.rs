//! Where the API is reached.

use anyhow::{Context, Result};

use crate::cluster::Cluster;
use crate::host::Fleet;

/// The name or address that nodes dial.
pub async fn of(cluster: &Cluster, fleet: &Fleet) -> Result<String> {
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
