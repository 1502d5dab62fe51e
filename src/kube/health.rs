//! The health endpoints of the cluster's components. Each fails with what the component said.

use anyhow::{Result, bail, ensure};

use super::http::{Request, Tls, send};
use crate::cluster::ETCD_CLIENT_PORT;
use crate::host::HostClient;
use crate::text::list;

/// An API server's `/readyz`, at `target` as `from` sees it.
pub async fn api_server(from: &HostClient, target: &str, port: u16, tls: &Tls) -> Result<()> {
    let response = send(from, Request::get(target, port, "/readyz", Some(tls))).await?;
    if response.status == 200 {
        return Ok(());
    }
    let text = response.text();
    let failing: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("[-]")?.split(' ').next()).collect();
    ensure!(failing.is_empty(), "/readyz fails on {}", list(failing, 3));
    bail!("/readyz answers {}: {}", response.status, first_line(&text))
}

/// The member on this host. It is healthy only with a quorum and without an alarm.
pub async fn etcd_member(host: &HostClient, tls: &Tls) -> Result<()> {
    answers(host, Request::get("127.0.0.1", ETCD_CLIENT_PORT, "/health", Some(tls))).await
}

/// As [`etcd_member`], but full storage is no fault: members must restart in turn to get a larger quota.
pub async fn etcd_member_reads(host: &HostClient, tls: &Tls) -> Result<()> {
    answers(host, Request::get("127.0.0.1", ETCD_CLIENT_PORT, "/health?exclude=NOSPACE", Some(tls))).await
}

/// `/healthz` on the host's loopback address.
pub async fn local(host: &HostClient, port: u16, tls: Option<&Tls>) -> Result<()> {
    answers(host, Request::get("127.0.0.1", port, "/healthz", tls)).await
}

async fn answers(host: &HostClient, request: Request<'_>) -> Result<()> {
    let path = request.path;
    let response = send(host, request).await?;
    ensure!(response.status == 200, "{path} answers {}: {}", response.status, first_line(&response.text()));
    Ok(())
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(200).collect()
}
