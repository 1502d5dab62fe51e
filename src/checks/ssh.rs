//! Hosts that could not be read at all.

use super::phrasing::Seen;
use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::installed::Installed;
use crate::probe::Evidence;
use crate::remote::{ErrorKind, RemoteError};

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let survey = &evidence.survey;
    let dead = Installed::read(cluster, survey, None).dead_workers(cluster, survey, evidence.backup.as_ref());
    let judge = |error: &RemoteError| match dead.contains(&error.host) {
        true => Finding::warning(Id::SshConnect, "A worker cannot be reached over SSH, and is left out")
            .seen(&error.host, &error.message)
            .fix("Bring it back and run `installer apply`, or take it out with `installer remove`."),
        false => finding(error),
    };
    survey.values().filter_map(|facts| facts.as_ref().err()).map(judge).collect()
}

fn finding(error: &RemoteError) -> Finding {
    let id = id_for(error.kind);
    let finding = Finding::error(id.clone(), format!("{}, so nothing else was checked there", id.title()));
    finding.seen(&error.host, &error.message).fix(error.fix.as_deref().unwrap_or(id.fix()))
}

pub(crate) fn id_for(kind: ErrorKind) -> Id {
    match kind {
        ErrorKind::HostKey => Id::SshHostKey,
        ErrorKind::Auth => Id::SshAuth,
        ErrorKind::Sudo => Id::SshSudo,
        _ => Id::SshConnect,
    }
}
