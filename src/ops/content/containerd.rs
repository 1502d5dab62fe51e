//! containerd's configuration, and that of each registry.

use anyhow::Result;
use serde_json::{Map, json};

use super::{File, registries};
use crate::cluster::metrics_ports;
use crate::cluster::paths::CNI_BIN_DIR;
use crate::cluster::versions::Minor;
use crate::ops::{Layout, Target, proxy, values};

pub async fn files(target: &Target) -> Result<Vec<File>> {
    let (cluster, facts) = (target.ctx.cluster(), target.facts()?);
    let (version, pause) = (Minor::of(&cluster.release().containerd), values::image(target, "pause").await?);
    // From 2.1 a login in a registry's own file also reaches its token server, and `configs` is due to go.
    let is_current = version >= Minor(2, 1);
    let logins = if is_current { Map::new() } else { registries::logins(&cluster.registries)? };
    let (restricts_oom_score, selinux) = (!facts.can_raise_limits, values::uses_selinux(facts));
    let runtimes = json!({"runtimes": {"runc": {
        "runtime_type": "io.containerd.runc.v2",
        "options": {"SystemdCgroup": true, "BinaryName": "/usr/local/bin/runc"},
    }}});
    let mut config = if is_current {
        json!({"version": 3, "plugins": {
            "io.containerd.cri.v1.images": {
                "pinned_images": {"sandbox": pause},
                "registry": {"config_path": registries::DIRECTORY},
            },
            "io.containerd.cri.v1.runtime": {
                "restrict_oom_score_adj": restricts_oom_score,
                "enable_selinux": selinux,
                "cni": {"bin_dirs": [CNI_BIN_DIR], "conf_dir": "/etc/cni/net.d"},
                "containerd": runtimes,
            },
        }})
    } else {
        json!({"version": 2, "plugins": {"io.containerd.grpc.v1.cri": {
            "sandbox_image": pause,
            "restrict_oom_score_adj": restricts_oom_score,
            "enable_selinux": selinux,
            "cni": {"bin_dir": CNI_BIN_DIR, "conf_dir": "/etc/cni/net.d"},
            "registry": {"config_path": registries::DIRECTORY, "configs": logins},
            "containerd": runtimes,
        }}})
    };
    if cluster.network.exposes_metrics() {
        config["metrics"] = json!({"address": format!("0.0.0.0:{}", metrics_ports::CONTAINERD)});
    }
    let file = if logins.is_empty() { File::public } else { File::secret };
    let mut files = vec![
        file("/etc/containerd/config.toml", toml::to_string(&config)?),
        // Every user can read a unit's own environment, and a proxy's URL may hold a password.
        File::secret(
            "/etc/containerd/proxy.env",
            proxy::environment_file(&proxy::variables(cluster, &Layout::default())),
        ),
    ];
    // The hosts are in a file that is no input of the service, so that a new one restarts nothing on the others.
    let mut exceptions = proxy::variables(cluster, &target.ctx.layout);
    exceptions.retain(|(name, _)| name.eq_ignore_ascii_case("no_proxy"));
    if !exceptions.is_empty() {
        files.push(File::secret("/etc/containerd/no-proxy.env", proxy::environment_file(&exceptions)));
    }
    files.extend(registries::files(&cluster.registries, is_current)?);
    Ok(files)
}
