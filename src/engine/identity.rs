//! The PKI, as the cluster's masters and etcd members hold it.

use std::collections::BTreeMap;

use futures::future::join_all;

use super::keyring::{self, BACKUP, Holdings};
use crate::cluster::paths::PKI_DIR;
use crate::cluster::{Host, Role};
use crate::event::{Key, Operation};
use crate::finding::{Finding, Id};
use crate::host::Fleet;
use crate::ops::Inputs;
use crate::pki::{KEYRING, Pki, SHARED_FILES};
use crate::probe::Survey;
use crate::secret::Secret;

const INVENTORY: &str = "the inventory";

/// The PKI that the hosts hold. What none holds is created, but only if all of them could be read and the
/// cluster has never run.
pub(super) async fn pki(inputs: &Inputs, fleet: &Fleet, survey: &Survey) -> Result<Pki, Finding> {
    match read(inputs, fleet, survey).await {
        // A reset asks the API only to list local volumes, and must work whatever state the PKI is in.
        Err(_) if inputs.operation == Operation::Reset => agree(&Holdings::new(), false),
        read => read,
    }
}

async fn read(inputs: &Inputs, fleet: &Fleet, survey: &Survey) -> Result<Pki, Finding> {
    let (cluster, installed) = (&inputs.cluster, inputs.installed(survey));
    let was_master =
        |host: &Host| installed.hosts.contains_key(&host.name) && installed.has_role(&host.name, Role::Master);
    let holders =
        cluster.hosts.iter().filter(|host| host.has(Role::Master) || host.has(Role::Etcd) || was_master(host));
    let reads = holders.map(|host| async move {
        let read = match survey.get(&host.name) {
            Some(Err(error)) => Err(error.message.clone()),
            _ => async { fleet.get(&host.name)?.read_pki(&[&SHARED_FILES[..], &[KEYRING]].concat()).await }
                .await
                .map_err(|error| format!("{error:#}")),
        };
        (host.name.clone(), read)
    });
    let mut holdings: Holdings = join_all(reads).await.into_iter().collect();
    if let Some(backup) = &inputs.backup {
        // An etcd member has a CA's certificate alone, which may have been rotated since the backup.
        holdings.retain(|host, held| cluster.masters().iter().any(|it| it.name == *host) || held.is_err());
        holdings.insert(BACKUP.to_owned(), Ok(backup.pki.clone()));
    }
    let held = match keyring::newest(&holdings)? {
        Some(pki) => pki,
        None => {
            let is_new_ca = matches!(inputs.operation, Operation::Rotate { key: Key::Ca, .. });
            let own = inputs.own_ca.as_ref().filter(|_| !is_new_ca && inputs.backup.is_none());
            holdings.extend(own.map(|ca| {
                let files = [("ca.crt".to_owned(), Secret::new(&ca.cert)), ("ca.key".to_owned(), ca.key.clone())];
                (INVENTORY.to_owned(), Ok(files.into()))
            }));
            agree(&holdings, installed.etcd.started)?
        }
    };
    let pki = keyring::for_operation(held, inputs, &holdings, survey)?;
    // A master's record may precede its CA by a moment. Any other host's was written after a CA was kept.
    let (id, masters) = (pki.cluster_id(), cluster.masters());
    let records = survey.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().ok()?.record.as_ref()?)));
    let orphans =
        records.filter(|(host, record)| record.cluster_id != id && !masters.iter().any(|master| master.name == **host));
    let refusal = Finding::error(Id::PkiMismatch, "These hosts belong to a cluster whose CA no master holds.")
        .on(orphans.map(|(host, _)| host))
        .fix("Bring that cluster back with `installer restore`, or clear the hosts with `installer reset`.");
    if refusal.hosts.is_empty() { Ok(pki) } else { Err(refusal) }
}

fn agree(holdings: &Holdings, in_use: bool) -> Result<Pki, Finding> {
    let mut files = BTreeMap::new();
    for name in SHARED_FILES {
        let holders: Vec<(&String, &Secret)> =
            holdings.iter().filter_map(|(host, held)| Some((host, held.as_ref().ok()?.get(name)?))).collect();
        let Some((_, text)) = holders.first() else { continue };
        if holders.iter().any(|(_, other)| other != text) {
            let fix = match holders.iter().any(|(holder, _)| *holder == INVENTORY) {
                true => keyring::OWN_CA_FIX,
                false => {
                    "Delete the file on each host whose copy is not this cluster's. The right one is then copied there."
                }
            };
            let finding = Finding::error(Id::PkiMismatch, format!("The hosts hold different versions of {name}."));
            return Err(finding.on(holders.iter().map(|(host, _)| *host)).fix(fix));
        }
        files.insert(name.to_owned(), (*text).clone());
    }
    let unread: BTreeMap<&String, &String> =
        holdings.iter().filter_map(|(host, held)| Some((host, held.as_ref().err()?))).collect();
    if files.len() < SHARED_FILES.len() && !unread.is_empty() {
        return Err(Finding::error(
            Id::PkiUnread,
            "No CA is created while a master or etcd host that may hold one cannot be read.",
        )
        .on(unread.keys().copied())
        .evidence(unread.iter().map(|(host, why)| format!("{host}: {why}")))
        .fix("Bring these hosts back, or take them out of the inventory."));
    }
    // The public key follows from the private one.
    let lost: Vec<&str> =
        SHARED_FILES.into_iter().filter(|name| *name != "sa.pub" && !files.contains_key(*name)).collect();
    if in_use && !lost.is_empty() {
        let message = "No master has these files of the cluster. New ones could not read its Secrets or verify its \
            tokens and certificates, so none is created.";
        return Err(Finding::error(Id::PkiLost, message)
            .on(holdings.keys().filter(|holder| !holder.contains(' ')))
            .evidence(lost.iter().map(|name| format!("{PKI_DIR}/{name}")))
            .fix("Put a copy of each back on one master and run this again, or run `installer restore FILE`."));
    }
    Pki::complete(&files).map_err(|error| {
        Finding::error(Id::PkiMismatch, format!("The cluster's PKI cannot be used: {error:#}."))
            .on(holdings.keys())
            .fix("Restore /etc/kubernetes/pki on one master from a backup.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn installed() -> BTreeMap<String, Secret> {
        Pki::complete(&BTreeMap::new()).unwrap().for_backup()
    }

    fn holdings(hosts: [Result<BTreeMap<String, Secret>, String>; 2]) -> Holdings {
        ["a", "b"].map(String::from).into_iter().zip(hosts).collect()
    }

    #[test]
    fn the_ca_is_found_on_whichever_master_has_it() {
        let files = installed();
        for other in [Ok(BTreeMap::new()), Err("down".to_owned())] {
            assert_eq!(
                agree(&holdings([other, Ok(files.clone())]), true).unwrap().kubernetes.cert,
                files["ca.crt"].expose()
            );
        }
    }

    #[test]
    fn no_ca_is_made_while_a_host_is_unread() {
        let refusal = agree(&holdings([Ok(BTreeMap::new()), Err("down".into())]), false).unwrap_err();
        assert_eq!((refusal.id.as_str(), refusal.hosts), ("pki.unread", vec!["b".to_owned()]));
    }

    #[test]
    fn a_key_in_use_is_copied_from_another_master_and_never_made_again() {
        let whole = installed();
        for name in SHARED_FILES {
            let mut rest = whole.clone();
            rest.remove(name);
            let repaired = agree(&holdings([Ok(rest.clone()), Ok(whole.clone())]), true).unwrap();
            assert!(repaired.files().all(|(name, text, _)| whole[name].expose() == text));
            let refusal =
                agree(&holdings([Ok(rest.clone()), Ok(rest)]), true).err().map(|refusal| refusal.id.to_string());
            assert_eq!(refusal.as_deref(), (name != "sa.pub").then_some("pki.lost"), "{name}");
        }
    }

    #[test]
    fn two_cas_are_refused() {
        assert_eq!(agree(&holdings([Ok(installed()), Ok(installed())]), true).unwrap_err().id, "pki.mismatch");
    }
}
