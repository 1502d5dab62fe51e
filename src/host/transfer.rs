//! The three ways in which a binary or an image archive reaches a host, which checks its digest after each.

use std::net::SocketAddrV4;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::call::Call;
use super::client::HostClient;
use super::edit::unguarded;
use super::reply::Reply;
use crate::cluster::paths::{ARTIFACT_DIR, RUN_DIR};
use crate::remote::Input;

pub(super) const SHARING_UNIT: &str = "installer-artifacts";
const RECEIVE: &str = include_str!("sh/receive.sh");
/// A download gives up by itself once nothing arrives, so this only has to outlast the slowest.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// A file that a host is to have.
#[derive(Clone, Copy)]
pub struct Delivery<'a> {
    pub sha256: &'a str,
    pub size: u64,
    /// Where it is installed as a program. Anything else stays in [`ARTIFACT_DIR`] until the run ends.
    pub program: Option<&'a str>,
}

/// Where a host can download a file with no login.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub url: String,
    /// Its path, where the URL is of a `.tar.gz` that holds it.
    pub member: Option<String>,
}

/// Why a source was of no use to a host. Another may be.
pub type Fetched = Result<(), String>;

impl Delivery<'_> {
    pub fn path(&self) -> String {
        self.program.map_or_else(|| format!("{ARTIFACT_DIR}/{}.tar", self.sha256), str::to_owned)
    }

    fn call(&self, name: &'static str) -> Call {
        unguarded(name).set("store", ARTIFACT_DIR).set("sha256", self.sha256).set("size", self.size).script(RECEIVE)
    }

    fn finish(&self, call: Call) -> Call {
        call.command([if self.program.is_some() { "install_program" } else { "keep_archive" }, &self.path()])
    }

    fn download(&self, origin: &Origin, proxy: &[String]) -> Call {
        let call = self.call("download a file").set("url", &origin.url).set_list("proxy", proxy);
        call.set("member", origin.member.as_deref().unwrap_or_default()).timeout(DOWNLOAD_TIMEOUT)
    }
}

fn fetched(reply: Reply) -> Fetched {
    reply.find("refused").map_or(Ok(()), |why| Err(crate::text::last_lines(why, 1)))
}

impl HostClient {
    /// Serves `file` to whoever knows `request`, until the lock is released or lapses.
    pub async fn share(&self, file: &str, at: SocketAddrV4, request: &str) -> Result<()> {
        let call = Call::new("share a file with other hosts").set("unit", SHARING_UNIT).set("store", ARTIFACT_DIR);
        let call = call.set("lock", format!("{RUN_DIR}/lock")).set("address", at.ip()).set("port", at.port());
        self.run(call.set("file", file).set("request", request).script(include_str!("sh/share.sh"))).await.map(drop)
    }

    pub async fn fetch_from_host(&self, file: Delivery<'_>, from: SocketAddrV4, request: &str) -> Result<Fetched> {
        let call = file.call("fetch a file from another host").set("request", request).timeout(DOWNLOAD_TIMEOUT);
        let call = call.command(["from_host", &from.ip().to_string(), &from.port().to_string()]);
        self.change(file.finish(call)).await.map(fetched)
    }

    /// `proxy` holds `NAME=VALUE` for the environment.
    pub async fn fetch_from_origin(&self, file: Delivery<'_>, origin: &Origin, proxy: &[String]) -> Result<Fetched> {
        self.change(file.finish(file.download(origin, proxy).command(["from_origin"]))).await.map(fetched)
    }

    /// Downloads the file and keeps nothing.
    pub async fn check_origin(&self, file: Delivery<'_>, origin: &Origin, proxy: &[String]) -> Result<Fetched> {
        self.run(file.download(origin, proxy).command(["check_origin"])).await.map(fetched)
    }

    /// Sends what the host lacks of `gzipped`, a file on this machine that is named by its own checksum.
    pub async fn upload(&self, file: Delivery<'_>, gzipped: &Path) -> Result<()> {
        let name = gzipped.file_name().unwrap_or_default().to_string_lossy();
        let measure = file.call("measure an earlier upload").command(["size_of", &format!("{ARTIFACT_DIR}/{name}.gz")]);
        let from: u64 = self.run(measure).await?.text().trim().parse().context("the host's reply is unreadable")?;
        let call = file.call("upload a file").input(Input::File { path: gzipped.to_owned(), from });
        self.change(file.finish(call.command(["from_installer", &name, &from.to_string()]))).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    fn serve(body: Vec<u8>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/release.tgz", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
                let _ = client.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", &body[..]].concat());
            }
        });
        url
    }

    #[test]
    fn a_host_takes_exactly_its_member_from_a_publishers_archive() {
        let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for name in ["./bridge", "bin/containerd-shim", "bin/containerd"] {
            let mut header = tar::Header::new_gnu();
            // The builder would drop the `./` that the CNI plugins' archive has.
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_size(name.len() as u64);
            header.set_cksum();
            tar.append(&header, name.as_bytes()).unwrap();
        }
        let url = serve(tar.into_inner().unwrap().finish().unwrap());
        let has = |member: &str, content: &str| {
            let file = Delivery { sha256: &crate::digest::sha256_hex(content), size: 0, program: None };
            let call = file.download(&Origin { url: url.clone(), member: Some(member.into()) }, &["no_proxy=*".into()]);
            let reply = call.command(["check_origin"]).run_here();
            reply.find("end").is_some() && fetched(reply).is_ok()
        };
        assert!(has("bridge", "./bridge") && has("bin/containerd", "bin/containerd"));
        assert!(!has("bin/containerd", "bin/containerd-shim") && !has("absent", "./bridge"));
    }
}
