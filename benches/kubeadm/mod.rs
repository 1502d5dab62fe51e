//! Real kubeadm on the hosts of `lab-ha.toml`, with the very binaries that the installer pushes.

use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::Value;

use crate::support::{Lab, SINGLE, Scratch};

pub enum Start {
    /// The OS packages, the runtime, the kubelet and kubeadm are on the hosts before the clock starts.
    WithPackages,
    /// So are the images.
    WithEverything,
}

pub struct Kubeadm {
    stock: String,
    version: String,
}

impl Kubeadm {
    /// Unpacks the lab's bundle, and makes the images of the control plane from it on a throw-away host.
    pub fn stock(scratch: &Scratch) -> Self {
        let (lab, stock) = (Lab::fresh(SINGLE), scratch.path("stock"));
        lab.seat("command -v kubeadm || { echo 'the lab has kubeadm only if built with micromamba'; exit 1; }").ok();
        lab.seat(&format!(
            r#"mkdir {stock}; tar -xf "$INSTALLER_BUNDLE" -C {stock}; cp "$(command -v kubeadm)" {stock}"#
        ))
        .ok();
        let index: Value = serde_json::from_slice(&fs_err::read(format!("{stock}/index.json")).unwrap()).unwrap();
        for entry in index["artifacts"].as_array().unwrap() {
            let (name, digest) = (entry["name"].as_str().unwrap(), entry["content"]["sha256"].as_str().unwrap());
            let ending = if entry["kind"] == "image" { ".tar" } else { "" };
            symlink(format!("blobs/sha256/{digest}"), format!("{stock}/{name}{ending}")).unwrap();
            if let Some(reference) = entry["reference"].as_str() {
                fs_err::write(format!("{stock}/{name}.reference"), reference).unwrap();
            }
        }
        let version = index["kubernetes"].as_str().unwrap().to_owned();
        lab.seat(&format!("bash benches/kubeadm/images.sh {stock} {version} root@all-in-one.lab.test")).ok();
        Self { stock, version }
    }

    /// The time until every node and cluster DNS are ready.
    pub fn install(&self, lab: &Lab, start: Start) -> Duration {
        let script = |stages: &str| {
            lab.seat(&format!("bash benches/kubeadm/install.sh {} {} {stages}", self.stock, self.version)).ok().elapsed
        };
        let (before, timed) = match start {
            Start::WithPackages => ("packages", "images cluster"),
            Start::WithEverything => ("packages images", "cluster"),
        };
        script(before);
        script(timed)
    }

    /// Copies programs to a host, as kubeadm's images of the same programs are loaded before its clock starts.
    pub fn place(&self, lab: &Lab, host: &str, programs: &str) {
        lab.seat(&format!("tar -chC {} --mode=755 {programs} | ssh root@{host} tar -xC /usr/local/bin", self.stock))
            .ok();
    }
}
