//! Images, pods and Helm.

use std::collections::HashSet;

use anyhow::Result;

use super::call::{Call, words};
use super::client::HostClient;
use super::edit::unguarded;
use crate::cluster::paths::BIN_DIR;
use crate::remote::Input;

const IMAGES: [&str; 6] = ["/usr/local/bin/ctr", "--connect-timeout", "3s", "-n", "k8s.io", "images"];
const REGISTRY_HOSTS: &str = "--hosts-dir=/etc/containerd/certs.d";
/// Set last, so it also says that the image is complete.
const SOURCE_LABEL: &str = "installer.source";

pub struct ImageFilter<'a> {
    pub reference: &'a str,
    /// What it must have been loaded from.
    pub source: Option<&'a str>,
}

#[derive(Clone, Default)]
pub struct HelmCommand {
    pub arguments: Vec<String>,
    /// By name. They and the environment may hold secrets, and the arguments may not.
    pub files: Vec<(String, String)>,
    pub environment: Vec<(String, String)>,
    /// It is there as `chart.tgz`.
    pub chart: Vec<u8>,
    pub updates_repositories: bool,
}

impl HostClient {
    /// The images that match any filter. A full listing would measure every image, and costs twice as much.
    pub async fn images(&self, filters: Vec<ImageFilter<'_>>) -> Result<HashSet<String>> {
        if filters.is_empty() {
            return Ok(HashSet::new());
        }
        let filters = filters.iter().map(|ImageFilter { reference, source }| match source {
            Some(source) => format!("name=={reference:?},labels.{SOURCE_LABEL:?}=={source:?}"),
            None => format!("name=={reference:?}"),
        });
        let list = [words(["if_installed"]), words(IMAGES), words(["list", "-q"]), filters.collect()].concat();
        Ok(self.run(Call::new("list images").command(list)).await?.text().lines().map(str::to_owned).collect())
    }

    /// From an archive on the host, or else from its registry. It is pinned, so that the kubelet never collects it.
    pub async fn load_image(&self, reference: &str, archive: Option<&str>, source: &str) -> Result<()> {
        let call = unguarded("load an image").section("progress");
        let call = match archive {
            Some(file) => call.command([&IMAGES[..], &["import", "--local", file]].concat()),
            None => call.command([&IMAGES[..], &["pull", "--local", REGISTRY_HOSTS, reference]].concat()),
        };
        let label = ["label", reference, "io.cri-containerd.pinned=pinned", &format!("{SOURCE_LABEL}={source}")];
        self.change(call.command(["guard"]).command([&IMAGES[..], &label].concat())).await.map(drop)
    }

    /// With the node's own trust and login, into a containerd namespace that the kubelet does not see. The image is
    /// removed again, so that the next pull has to fetch it too.
    pub async fn try_pull(&self, reference: &str) -> Result<()> {
        let ctr = |command: &[&str]| {
            words([&["ctr", "--timeout", "8s", "-n", "installer-verify"], command, &[reference]].concat())
        };
        let call =
            Call::new("pull a test image").section("progress").command(ctr(&["content", "fetch", REGISTRY_HOSTS]));
        self.run(call.command(ctr(&["images", "rm"]))).await.map(drop)
    }

    /// Runs a command as a container sees the world. Gives its output, and its stderr if it failed.
    pub async fn run_in_container(&self, pid_file: &str, command: &[&str]) -> Result<(Vec<u8>, Option<String>)> {
        let call = Call::new("run a command in a pod").set("pid_file", pid_file).library(include_str!("sh/in_pod.sh"));
        let reply = self.run(call.section("output").command([&["in_pod"], command].concat())).await?;
        let complaint = (reply.get("status") != "0").then(|| reply.stderr.trim().to_owned());
        Ok((reply.bytes("output").unwrap_or_default().to_vec(), complaint))
    }

    pub async fn helm(&self, helm: HelmCommand) -> Result<()> {
        let (program, (names, texts)) =
            (format!("{BIN_DIR}/helm"), helm.files.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        let call =
            unguarded("run helm").input(Input::Bytes(helm.chart)).set_list("names", names).set_list("texts", texts);
        let call = call.set_list("environment", helm.environment.iter().map(|(name, value)| format!("{name}={value}")));
        let update =
            helm.updates_repositories.then(|| Call::new("").command(["to_stderr", &program, "repo", "update"]));
        let call = call.script(include_str!("sh/helm.sh")).then(update).section("output");
        self.change(call.command([vec![program], helm.arguments].concat())).await.map(drop)
    }
}
