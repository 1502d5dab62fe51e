//! keepalived's configuration for one balancer.

use anyhow::{Context, Result};
use serde_json::json;

use super::File;
use crate::ops::{Target, values};

pub fn config(target: &Target) -> Result<File> {
    let (ctx, own) = (&target.ctx, target.address()?);
    let address = ctx.cluster().api.virtual_address.context("there is no `api.virtual_address`")?;
    let interface = target.facts()?.network.addresses.iter().find(|held| held.net.addr() == own);
    let mut values = values::for_template(target)?;
    values["vrrp"] = json!({
        "address": address,
        "interface": interface.with_context(|| format!("no interface has the address {own}"))?.interface,
        // Clusters on one network differ in this as their addresses do.
        "router_id": address.octets()[3].max(1),
        "peers": values::vrrp_peers(target)?,
    });
    let text = ctx.inputs.templates.render("keepalived.conf", &values)?;
    Ok(File::public("/etc/keepalived/keepalived.conf", text))
}
