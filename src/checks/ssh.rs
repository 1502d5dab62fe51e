//! Hosts that could not be read at all.

use super::{Entry, Family, Seen};
use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::installed::Installed;
use crate::probe::Evidence;
use crate::remote::{ErrorKind, RemoteError};

pub(super) const FAMILY: Family = Family { entries: &[CONNECT, HOST_KEY, AUTH, SUDO], check };

const CONNECT: Entry = Entry {
    id: "ssh.connect",
    title: "A host cannot be reached over SSH",
    explanation: "The connection was refused, timed out or broke, or the host did not finish a probe. Nothing else \
        is checked on that host. The other hosts are checked as usual. For a worker that has joined it is a warning.",
    fix: "Check that the host is up and that `ssh HOST` works from this machine, with the inventory's address and port.",
};

const HOST_KEY: Entry = Entry {
    id: "ssh.host-key",
    title: "A host's key is unknown, changed or revoked",
    explanation: "The key that the host showed is not the one in known_hosts. `--yes` never accepts a key.",
    fix: "Compare the fingerprint with the host's own, then correct known_hosts. `--accept-new-host-keys` accepts \
        hosts that have no entry yet.",
};

const AUTH: Entry = Entry {
    id: "ssh.auth",
    title: "A host refuses the login",
    explanation: "None of the keys, the agent or the password was accepted for the user.",
    fix: "Set `ssh.user` and `ssh.key` in the inventory, or add your key to that user's authorized_keys.",
};

const SUDO: Entry = Entry {
    id: "ssh.sudo",
    title: "The user cannot become root",
    explanation: "The login worked, but sudo is missing, refuses the user or wants a password that was not given.",
    fix: "Log in as root, let the user run any command with sudo, or set `ssh.sudo_password`.",
};

fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let survey = &evidence.survey;
    let dead = Installed::read(cluster, survey, None).dead_workers(cluster, survey, evidence.backup.as_ref());
    let judge = |error: &RemoteError| match dead.contains(&error.host) {
        true => Finding::warning(CONNECT.id, "A worker cannot be reached over SSH, and is left out")
            .seen(&error.host, &error.message)
            .fix("Bring it back and run `installer apply`, or take it out with `installer remove`."),
        false => finding(error),
    };
    survey.values().filter_map(|facts| facts.as_ref().err()).map(judge).collect()
}

fn finding(error: &RemoteError) -> Finding {
    let entry = entry_for(error.kind);
    let finding = Finding::error(entry.id, format!("{}, so nothing else was checked there", entry.title));
    finding.seen(&error.host, &error.message).fix(error.fix.as_deref().unwrap_or(entry.fix))
}

pub(crate) fn entry_for(kind: ErrorKind) -> Entry {
    match kind {
        ErrorKind::HostKey => HOST_KEY,
        ErrorKind::Auth => AUTH,
        ErrorKind::Sudo => SUDO,
        _ => CONNECT,
    }
}
