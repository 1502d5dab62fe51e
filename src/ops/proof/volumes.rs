//! A node mounts each NFS volume, as the kubelet would for a pod.

use anyhow::{Result, bail, ensure};

use super::NotChecked;
use crate::ops::Target;
use crate::ops::platform::volumes::server_of;
use crate::ops::target::Hopeless;
use crate::text::quote;

/// What `mount` says where the kernel's NFS client does not load.
const NO_CLIENT: [&str; 2] = ["No such device", "unknown filesystem"];

pub(super) async fn are_mounted(target: &Target) -> Result<()> {
    let goal = &target.goal;
    ensure!(
        !target.facts()?.machine.lacks_nfs_client,
        NotChecked("the node's kernel has no NFS client, so its pods cannot mount the volumes".to_owned())
    );
    for volume in &goal.cluster().nfs.volumes {
        let source = format!("{}:{}", server_of(goal, volume)?, volume.path());
        let script = format!("source={}\n{}", quote(&source), include_str!("mount.sh"));
        let Err(error) = target.read(&script).await else { continue };
        let said = format!("the volume {} at {source}: {error:#}", volume.name);
        ensure!(!NO_CLIENT.iter().any(|words| said.contains(words)), Hopeless(said));
        bail!(said);
    }
    Ok(())
}
