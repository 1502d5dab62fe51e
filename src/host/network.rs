//! A host's addresses and mounts.

use std::net::Ipv4Addr;

use anyhow::Result;

use super::call::Call;
use super::client::HostClient;

impl HostClient {
    pub async fn has_address(&self, address: Ipv4Addr) -> Result<bool> {
        let show = ["ip", "-o", "-4", "address", "show", "to", &address.to_string()];
        Ok(!self.run(Call::new("look for an address").command(show)).await?.text().is_empty())
    }

    /// Mounts `SERVER:PATH`, read-only and for a moment.
    pub async fn try_nfs_mount(&self, source: &str) -> Result<()> {
        self.run(Call::new("mount an NFS export").set("source", source).script(include_str!("sh/mount.sh")))
            .await
            .map(drop)
    }
}
