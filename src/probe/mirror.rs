//! A host checks the mirror's files, so that they need not cross the operator's link.

use super::packages;
use crate::artifacts::{Artifacts, Wanted};
use crate::cluster::Cluster;
use crate::host::HostClient;

/// It stops at the first that fails. This machine then downloads the rest, and reports what is wrong with them.
pub(super) async fn check(cluster: &Cluster, host: &HostClient, artifacts: &Artifacts, wanted: &[Wanted]) {
    let proxy = packages::proxy(cluster);
    for artifact in artifacts.unchecked_on_mirror(wanted).await {
        let Some(origin) = &artifact.origin else { continue };
        let checked = host.check_origin(artifact.delivery(None), origin, &proxy).await;
        if !matches!(checked, Ok(Ok(()))) || artifacts.note_checked(&artifact).is_err() {
            return;
        }
    }
}
