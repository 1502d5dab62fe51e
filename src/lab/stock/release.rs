//! The bundle, the images and the seat's tools for one Kubernetes version.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;
use serde_json::json;

use super::{image, registry};
use crate::artifacts::{
    Artifacts, BundleWriter, CNI_BINARIES, ETCD_BINARIES, MASTER_BINARIES, NODE_BINARIES, Progress,
};
use crate::cluster::versions::{self, Release};
use crate::cluster::{Arch, Cluster};
use crate::lab::command::{find, run, script, tethered};
use crate::lab::prerequisites;

const LAYERS_SCRIPT: &str = include_str!("../scripts/layers.sh");
/// Raised when [`build`] changes what it makes.
const REVISION: u32 = 1;

fn release(kubernetes: &str) -> Result<&'static Release> {
    versions::release(kubernetes).with_context(|| format!("Kubernetes {kubernetes} is not supported"))
}

fn binaries() -> impl Iterator<Item = &'static str> {
    [NODE_BINARIES, CNI_BINARIES, MASTER_BINARIES, ETCD_BINARIES, &["etcdutl"]].into_iter().flatten().copied()
}

/// Everything that the result depends on.
pub fn recipe(kubernetes: &str) -> Result<String> {
    let Release { pause_image, coredns_image, probe_image, .. } = release(kubernetes)?;
    let binaries: std::collections::BTreeSet<_> = binaries().collect();
    Ok(format!("{REVISION} {pause_image} {coredns_image} {probe_image} {binaries:?} {LAYERS_SCRIPT}"))
}

pub fn build(kubernetes: &str, base: &Path, folder: &Path, progress: &Progress) -> Result<()> {
    let (release, arch) = (release(kubernetes)?, prerequisites::arch()?);
    let work = folder.join("work");
    if find("micromamba").is_some() {
        from_conda_forge(kubernetes, &work)?;
    } else {
        tokio::runtime::Handle::current().block_on(from_publishers(kubernetes, arch, &work, progress))?;
    }
    run(&mut script(LAYERS_SCRIPT, &[base, &work]), "build the images")?;

    let mut bundle = BundleWriter::new(kubernetes);
    bundle.add_os_packages(["haproxy", "iptables", "nftables"]);
    let debian = base.join("unpacked/usr");
    let folders = [work.join("bin"), debian.join("bin"), debian.join("sbin"), debian.join("lib/cni")];
    fs::create_dir(folder.join("bin"))?;
    for name in binaries().collect::<std::collections::BTreeSet<_>>() {
        let file = folders.iter().map(|folder| folder.join(name)).find(|file| file.exists());
        let file = file.with_context(|| format!("no package has {name}"))?;
        bundle.add_binary(name, arch, &file)?;
        if matches!(name, "kubectl" | "etcdctl") {
            fs::copy(&file, folder.join("bin").join(name))?;
        }
    }

    let layer = |name: &str| work.join(format!("{name}.tar"));
    let archive = |name: &str| work.join(format!("{name}.image"));
    let busybox = layer("busybox");
    let pause = json!({"Entrypoint": ["/pause"], "User": "65535:65535"});
    image::write(&archive("pause"), release.pause_image, arch, &[&busybox], pause)?;
    image::write(&archive("probe"), release.probe_image, arch, &[&busybox], json!({"Cmd": ["sh"]}))?;
    if !archive("coredns").exists() {
        let run = json!({"Entrypoint": ["/coredns"]});
        image::write(&archive("coredns"), release.coredns_image, arch, &[&busybox, &layer("coredns")], run)?;
    }
    let api_server = format!("registry.k8s.io/kube-apiserver:v{kubernetes}");
    image::write(&archive("api"), &api_server, arch, &[&busybox, &layer("kube-apiserver")], json!({}))?;

    for (name, reference) in
        [("pause", release.pause_image), ("probe", release.probe_image), ("coredns", release.coredns_image)]
    {
        bundle.add_image(name, arch, reference, &archive(name))?;
    }
    for name in ["pause", "probe", "coredns", "api"] {
        registry::import(&archive(name), &folder.join("hub"))?;
    }
    bundle.write(&folder.join("bundle.tar"))?;
    Ok(fs::remove_dir_all(work)?)
}

fn from_conda_forge(kubernetes: &str, work: &Path) -> Result<()> {
    let downloads = work.with_file_name("downloads");
    let mut command = tethered("micromamba");
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    command.arg("--root-prefix").arg(&downloads).arg("--prefix").arg(work);
    command.args([&format!("kubernetes=={kubernetes}"), "coredns"]);
    run(&mut command, &format!("get Kubernetes {kubernetes} from conda-forge"))?;
    let _ = fs::remove_dir_all(downloads);
    Ok(())
}

async fn from_publishers(kubernetes: &str, arch: Arch, work: &Path, progress: &Progress) -> Result<()> {
    let mut cluster = Cluster::default();
    kubernetes.clone_into(&mut cluster.kubernetes.version);
    let artifacts = Artifacts::new(&cluster, progress.clone());
    fs::create_dir_all(work.join("bin"))?;
    for name in binaries().filter(|name| name.starts_with("kube")) {
        let file = work.join("bin").join(name);
        fs::copy(artifacts.binary(name, arch).await?.path, &file)?;
        fs::set_permissions(file, std::fs::Permissions::from_mode(0o755))?;
    }
    let coredns = artifacts.image("coredns", arch).await?.archive;
    let coredns = coredns.context("the CoreDNS image cannot be downloaded; put micromamba on PATH and try again")?;
    fs::copy(coredns.path, work.join("coredns.image"))?;
    Ok(())
}
