//! The bundle, the images and the seat's tools for one Kubernetes version.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;
use serde_json::{Value, json};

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
const REVISION: u32 = 2;
const CONDA_PACKAGES: [&str; 3] = ["coredns", "traefik==3.7.1", "kubernetes-helm==4.2.0"];
/// An image for services that bring an API of their own. It is in the registry alone.
const API_SERVER: &str = "kube-apiserver";

fn release(kubernetes: &str) -> Result<&'static Release> {
    versions::release(kubernetes).with_context(|| format!("Kubernetes {kubernetes} is not supported"))
}

fn binaries() -> BTreeSet<&'static str> {
    let lists = [NODE_BINARIES, CNI_BINARIES, MASTER_BINARIES, ETCD_BINARIES, &["etcdutl", "helm"]];
    lists.into_iter().flatten().copied().collect()
}

/// Each image's name in the bundle, its reference, and how it runs.
fn images(kubernetes: &str) -> Result<Vec<(&'static str, String, Value)>> {
    let release = release(kubernetes)?;
    let reference = |name: &str| match name {
        API_SERVER => Some(format!("registry.k8s.io/kube-apiserver:v{kubernetes}")),
        _ => release.image(name).map(str::to_owned),
    };
    let images = [
        ("pause", json!({"Entrypoint": ["/pause"], "User": "65535:65535"})),
        ("probe", json!({"Cmd": ["sh"]})),
        ("coredns", json!({"Entrypoint": ["/coredns"]})),
        ("router", json!({"Entrypoint": ["traefik"]})),
        ("registry", json!({"Entrypoint": ["registry"]})),
        (API_SERVER, json!({})),
    ];
    let complete = |(name, run)| Ok((name, reference(name).with_context(|| format!("{name} has no image"))?, run));
    images.into_iter().map(complete).collect()
}

/// Everything that the result depends on.
pub fn recipe(kubernetes: &str) -> Result<String> {
    Ok(format!("{REVISION} {:?} {:?} {CONDA_PACKAGES:?} {LAYERS_SCRIPT}", images(kubernetes)?, binaries()))
}

pub fn build(kubernetes: &str, base: &Path, directory: &Path, progress: &Progress) -> Result<()> {
    let arch = prerequisites::arch()?;
    let work = directory.join("work");
    if find("micromamba").is_some() {
        from_conda_forge(kubernetes, &work)?;
    } else {
        tokio::runtime::Handle::current().block_on(from_publishers(kubernetes, arch, &work, progress))?;
    }
    run(&mut script(LAYERS_SCRIPT, &[base, &work]), "build the images")?;

    let mut bundle = BundleWriter::new(kubernetes);
    bundle.add_os_packages(["haproxy", "iptables", "nftables"]);
    let debian = base.join("unpacked/usr");
    let directories = [work.join("bin"), debian.join("bin"), debian.join("sbin"), debian.join("lib/cni")];
    fs::create_dir(directory.join("bin"))?;
    for name in binaries() {
        let file = directories.iter().map(|directory| directory.join(name)).find(|file| file.exists());
        let file = file.with_context(|| format!("no package has {name}"))?;
        bundle.add_binary(name, arch, &file)?;
        if matches!(name, "kubectl" | "etcdctl" | "helm") {
            fs::copy(&file, directory.join("bin").join(name))?;
        }
    }

    // The benchmark's yardstick. No bundle has it, so only conda-forge supplies it.
    if work.join("bin/kubeadm").exists() {
        fs::copy(work.join("bin/kubeadm"), directory.join("bin/kubeadm"))?;
    }

    for (name, reference, run) in images(kubernetes)? {
        let (archive, layer) = (work.join(format!("{name}.image")), work.join(format!("{name}.tar")));
        if !archive.exists() {
            let busybox = work.join("busybox.tar");
            let layers: Vec<&Path> = [&*busybox, &*layer].into_iter().filter(|layer| layer.exists()).collect();
            image::write(&archive, &reference, arch, &layers, run)?;
        }
        registry::import(&archive, &directory.join("hub"))?;
        if name != API_SERVER {
            bundle.add_image(name, arch, &reference, &archive)?;
        }
    }
    bundle.write(&directory.join("bundle.tar"))?;
    Ok(fs::remove_dir_all(work)?)
}

fn from_conda_forge(kubernetes: &str, work: &Path) -> Result<()> {
    let downloads = work.with_file_name("downloads");
    let mut command = tethered("micromamba");
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    command.arg("--root-prefix").arg(&downloads).arg("--prefix").arg(work);
    command.arg(format!("kubernetes=={kubernetes}")).args(CONDA_PACKAGES);
    run(&mut command, &format!("get Kubernetes {kubernetes} from conda-forge"))?;
    let _ = fs::remove_dir_all(downloads);
    Ok(())
}

async fn from_publishers(kubernetes: &str, arch: Arch, work: &Path, progress: &Progress) -> Result<()> {
    let mut cluster = Cluster::default();
    kubernetes.clone_into(&mut cluster.kubernetes.version);
    let artifacts = Artifacts::new(&cluster, progress.clone());
    fs::create_dir_all(work.join("bin"))?;
    for name in binaries().into_iter().filter(|name| name.starts_with("kube") || *name == "helm") {
        let file = work.join("bin").join(name);
        fs::copy(artifacts.binary(name, arch).await?.path, &file)?;
        fs::set_permissions(file, std::fs::Permissions::from_mode(0o755))?;
    }
    for name in ["coredns", "router"] {
        let archive = artifacts.image(name, arch).await?.archive;
        let fix = || format!("the {name} image cannot be downloaded; put micromamba on PATH and try again");
        fs::copy(archive.with_context(fix)?.path, work.join(format!("{name}.image")))?;
    }
    Ok(())
}
