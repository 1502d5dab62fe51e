//! What the operator must agree to before the first change.

use crate::event::Operation;
use crate::finding::Finding;
use crate::ops::Inputs;
use crate::ui::prompt;

const DESTROYS: &str = "operation.destroys";

/// What the operation destroys, if anything.
pub fn destruction(inputs: &Inputs) -> Option<Finding> {
    let cluster = &inputs.cluster;
    let (hosts, message) = match (&inputs.operation, &inputs.backup) {
        (Operation::Remove { host, .. }, _) => (
            vec![host],
            "This evicts the host's pods, and deletes its containers, their local volumes, its keys and its etcd data."
                .to_owned(),
        ),
        (Operation::Restore { .. }, Some(backup)) => (
            cluster.control_plane().into_iter().map(|host| &host.name).collect(),
            format!(
                "This stops the control plane and takes every object back to {}. Later changes are lost.",
                backup.time
            ),
        ),
        (Operation::Reset, _) => (
            cluster.hosts.iter().map(|host| &host.name).collect(),
            "This destroys the cluster: etcd's data and snapshots, the CAs, and every container and its local volumes."
                .to_owned(),
        ),
        _ => return None,
    };
    Some(Finding::warning(DESTROYS, message).on(hosts))
}

/// The findings have been shown. Destruction is confirmed by typing the cluster's name.
pub async fn ask(unaccepted: &[Finding], cluster: &str) -> Result<(), Finding> {
    if unaccepted.is_empty() {
        return Ok(());
    }
    let destroys = unaccepted.iter().any(|finding| finding.id == DESTROYS);
    let question = match destroys {
        true => format!("Type the cluster's name, {cluster}, to go on:"),
        false => "The install would ignore settings that bear on security or data (see above). Go on? [y/N]".to_owned(),
    };
    let answer = tokio::task::spawn_blocking(move || prompt::ask(&question, false)).await.ok().flatten();
    match answer.unwrap_or_default() {
        answer if destroys && answer == cluster => Ok(()),
        _ if destroys => Err(Finding::error("operation.needs-consent", "This was not confirmed.")
            .fix("Type the cluster's name at a terminal, or give --yes.")),
        answer if ["y", "yes"].contains(&answer.to_lowercase().as_str()) => Ok(()),
        _ => Err(Finding::error(
            "inventory.needs-consent",
            "The install would ignore settings that bear on security or data.",
        )
        .evidence(unaccepted.iter().map(|finding| finding.message.clone()))
        .fix("Take them out of the inventory, or accept this with --yes.")),
    }
}
