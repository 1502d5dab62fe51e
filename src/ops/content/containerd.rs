//! containerd's configuration, and that of each registry.

use anyhow::Result;
use serde_json::json;

use super::File;
use crate::cluster::paths::CNI_BIN_DIR;
use crate::ops::{Target, values};

const REGISTRIES_DIR: &str = "/etc/containerd/certs.d";

pub async fn files(target: &Target) -> Result<Vec<File>> {
    let facts = target.facts()?;
    let config = json!({
        "version": 2,
        "plugins": {"io.containerd.grpc.v1.cri": {
            "sandbox_image": values::image(target, "pause").await?,
            "restrict_oom_score_adj": !facts.can_raise_limits,
            "enable_selinux": facts.selinux_enabled,
            "cni": {"bin_dir": CNI_BIN_DIR, "conf_dir": "/etc/cni/net.d"},
            "registry": {"config_path": REGISTRIES_DIR},
            "containerd": {"runtimes": {"runc": {
                "runtime_type": "io.containerd.runc.v2",
                "options": {"SystemdCgroup": true, "BinaryName": "/usr/local/bin/runc"},
            }}},
        }},
    });
    let mut files = vec![File::public("/etc/containerd/config.toml", toml::to_string(&config)?)];
    for (name, registry) in &target.goal.cluster().registries {
        let mut text = String::new();
        for mirror in &registry.mirrors {
            text += &toml::to_string(&json!({"host": {mirror: {"capabilities": ["pull", "resolve"]}}}))?;
        }
        files.push(File::public(format!("{REGISTRIES_DIR}/{name}/hosts.toml"), text));
    }
    Ok(files)
}
