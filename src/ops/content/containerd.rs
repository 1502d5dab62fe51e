//! containerd's configuration, and that of each registry.

use anyhow::Result;
use serde_json::json;

use super::{File, registries};
use crate::cluster::paths::CNI_BIN_DIR;
use crate::ops::{Target, proxy, values};

pub async fn files(target: &Target) -> Result<Vec<File>> {
    let (cluster, facts) = (target.ctx.cluster(), target.facts()?);
    let logins = registries::logins(&cluster.registries)?;
    let config = json!({
        "version": 2,
        "plugins": {"io.containerd.grpc.v1.cri": {
            "sandbox_image": values::image(target, "pause").await?,
            "restrict_oom_score_adj": !facts.can_raise_limits,
            "enable_selinux": values::uses_selinux(facts),
            "cni": {"bin_dir": CNI_BIN_DIR, "conf_dir": "/etc/cni/net.d"},
            "registry": {"config_path": registries::DIRECTORY, "configs": logins},
            "containerd": {"runtimes": {"runc": {
                "runtime_type": "io.containerd.runc.v2",
                "options": {"SystemdCgroup": true, "BinaryName": "/usr/local/bin/runc"},
            }}},
        }},
    });
    let file = if logins.is_empty() { File::public } else { File::secret };
    let mut files = vec![
        file("/etc/containerd/config.toml", toml::to_string(&config)?),
        // Every user can read a unit's own environment, and a proxy's URL may hold a password.
        File::secret(
            "/etc/containerd/proxy.env",
            proxy::environment_file(&proxy::variables(cluster, &target.ctx.layout)),
        ),
    ];
    files.extend(registries::files(&cluster.registries)?);
    Ok(files)
}
