//! A node mounts each NFS volume, as the kubelet would for a pod.

use anyhow::{Context, Result, ensure};

use super::NotChecked;
use crate::ops::Target;
use crate::ops::platform::volumes::server_of;
use crate::text::quote;

pub(super) async fn are_mounted(target: &Target) -> Result<()> {
    let goal = &target.goal;
    ensure!(
        !target.facts()?.machine.lacks_nfs_client,
        NotChecked("the node's kernel has no NFS client, so its pods cannot mount the volumes".to_owned())
    );
    for volume in &goal.cluster().nfs.volumes {
        let source = format!("{}:{}", server_of(goal, volume)?, volume.path());
        let script = format!("source={}\n{}", quote(&source), include_str!("mount.sh"));
        target.read(&script).await.with_context(|| format!("the volume {} at {source}", volume.name))?;
    }
    Ok(())
}
