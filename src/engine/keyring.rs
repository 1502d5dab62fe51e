//! Which of the masters' keyrings counts, and how a rotation or a restore changes it.

use std::collections::BTreeMap;

use futures::future::join_all;
use time::OffsetDateTime;

use crate::cluster::Cluster;
use crate::cluster::paths::KEYRING_FILE;
use crate::digest::sha256_hex;
use crate::event::{Key, Operation};
use crate::finding::{Finding, Id};
use crate::host::Fleet;
use crate::ops::Inputs;
use crate::pki::{KEYRING, Keyring, Pki};
use crate::probe::Survey;
use crate::secret::Secret;

/// By holder: its files below the PKI directory, or why they could not be read.
pub(super) type Holdings = BTreeMap<String, Result<BTreeMap<String, Secret>, String>>;

pub(super) const BACKUP: &str = "the backup";
pub(super) const OWN_CA_FIX: &str =
    "To move the cluster to the inventory's CA, run `installer rotate ca`. Otherwise set `ca.certificate` back.";

fn readable(holdings: &Holdings) -> impl Iterator<Item = (&String, &BTreeMap<String, Secret>)> {
    holdings.iter().filter_map(|(holder, held)| Some((holder, held.as_ref().ok()?)))
}

fn mismatch(message: String, holder: &str, fix: &str) -> Finding {
    Finding::error(Id::PkiMismatch, message).on([holder]).fix(fix)
}

fn unusable(error: anyhow::Error) -> Finding {
    Finding::error(Id::PkiMismatch, format!("The cluster's keys cannot be used: {error:#}."))
        .fix("Restore /etc/kubernetes/pki on one master from a backup.")
}

/// `None` where nobody has one. It refuses where following it would overwrite a key that it does not know.
pub(super) fn newest(holdings: &Holdings) -> Result<Option<Pki>, Finding> {
    let delete = format!("If another master has the right {KEYRING_FILE}, delete this one. It is then copied.");
    let mut keyrings = BTreeMap::new();
    for (holder, text) in readable(holdings).filter_map(|(holder, files)| Some((holder, files.get(KEYRING)?))) {
        let unreadable = |error| mismatch(format!("{KEYRING} cannot be used: {error}."), holder, &delete);
        keyrings.insert(holder, Keyring::parse(text).map_err(unreadable)?);
    }
    let Some(newest) = keyrings.values().max_by_key(|keyring| keyring.serial) else { return Ok(None) };
    for (holder, files) in readable(holdings) {
        let text = |name: &str| files.get(name).map(Secret::expose);
        let own = keyrings.get(holder);
        let is_ours = match (own, text("ca.crt").filter(|_| files.contains_key("ca.key"))) {
            (Some(own), _) => own.cluster_id == newest.cluster_id && (own.serial < newest.serial || own == newest),
            (None, Some(ca)) => sha256_hex(ca) == newest.cluster_id || newest.trusts(ca) || newest.has_retired(ca),
            (None, None) => true,
        };
        if !is_ours {
            let fix = "Check that these are one cluster's hosts, and that a backup is of that cluster. On a host \
                whose keys are wrong, run `mv /etc/kubernetes/pki /root/old-pki`.";
            return Err(mismatch("These keys are not those of the other masters.".to_owned(), holder, fix));
        }
        let is_known = |config: &str| own.into_iter().chain([newest]).any(|keyring| keyring.knows_keys_of(config));
        if holder != BACKUP && !text("encryption.json").is_none_or(is_known) {
            let message = "encryption.json was edited by hand, and Secrets may be encrypted with a key in it.";
            let fix = "Make its former first key the first again, rewrite every Secret, and take your own key out. \
                `installer rotate encryption` then changes the key.";
            return Err(mismatch(message.to_owned(), holder, fix));
        }
    }
    Pki::of_keyring(newest.clone()).map(Some).map_err(unusable)
}

/// The keys that the run takes the hosts to.
pub(super) fn for_operation(held: Pki, inputs: &Inputs, holdings: &Holdings, survey: &Survey) -> Result<Pki, Finding> {
    let keyring = held.keyring_or_first();
    let own_ca = inputs.own_ca.as_ref();
    let is_in_use = own_ca.is_some_and(|ca| keyring.trusts(&ca.cert));
    let refusal = |message: &str, fix: &str| {
        Err(Finding::error(Id::PkiOwnCa, message).at(inputs.cluster.origins.of("ca")).fix(fix))
    };
    let next = match &inputs.operation {
        Operation::Restore { began, .. } => {
            let of_holder = |files: &BTreeMap<String, Secret>| match files.get(KEYRING) {
                Some(text) => Keyring::parse(text).ok(),
                None if files.contains_key("encryption.json") => Some(Pki::complete(files).ok()?.keyring_or_first()),
                None => None,
            };
            // A master that has lost a file would seem to have another key.
            let whole = readable(holdings).filter(|(_, files)| held.files().all(|(name, ..)| files.contains_key(name)));
            let others: Vec<Keyring> = whole.filter_map(|(_, files)| of_holder(files)).collect();
            let mut of_hosts = survey.values().flatten().filter_map(|facts| facts.certificates.get("ca.crt"));
            let hosts_differ = of_hosts.any(|ca| ca.file_sha256 != sha256_hex(&held.kubernetes.cert));
            // A bare snapshot does not say which keys it is from.
            let may_be_older = inputs.backup.is_none() && keyring.rotation.is_some();
            keyring.restoring(*began, &others, hosts_differ || may_be_older)
        }
        Operation::Rotate { key, id, stop_after } => {
            if let Some(other) = keyring.unfinished().filter(|other| other.key != *key) {
                let message = format!("The rotation of the {} is not finished.", other.key.noun());
                let fix = format!("Run `installer rotate {}` first.", other.key.name());
                return Err(Finding::error(Id::RotationUnfinished, message).fix(fix));
            }
            let begins = keyring.rotation.as_ref().is_none_or(|last| last.is_finished() && last.id != *id);
            if begins && *key == Key::Ca && own_ca.is_some_and(|ca| is_in_use || keyring.has_retired(&ca.cert)) {
                let fix = "Set `ca.certificate` and `ca.key` to a new CA, or remove both to have one generated.";
                return refusal("The inventory's CA is one that the cluster has or had.", fix);
            }
            keyring.advanced(*key, id, *stop_after, own_ca, OffsetDateTime::now_utc().unix_timestamp())
        }
        Operation::Backup { .. } | Operation::Reset => return Ok(held),
        _ if own_ca.is_some() && !is_in_use => return refusal("The inventory's CA is not the cluster's.", OWN_CA_FIX),
        _ => return Ok(held),
    };
    next.and_then(Pki::of_keyring).map_err(unusable)
}

/// The key whose rotation the masters say is under way. One that cannot be read is left to the run's checks.
pub async fn unfinished_rotation(cluster: &Cluster, fleet: &Fleet) -> Option<Key> {
    let reads = cluster.masters().into_iter().map(|host| async {
        Keyring::parse(fleet.get(&host.name).ok()?.read_pki(&[KEYRING]).await.ok()?.get(KEYRING)?).ok()
    });
    let newest = join_all(reads).await.into_iter().flatten().max_by_key(|keyring| keyring.serial)?;
    newest.unfinished().map(|rotation| rotation.key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first() -> Pki {
        Pki::complete(&BTreeMap::new()).unwrap()
    }

    fn rotated(pki: &Pki, key: Key) -> Pki {
        Pki::of_keyring(pki.keyring_or_first().advanced(key, "a", None, None, 0).unwrap().proven()).unwrap()
    }

    fn of(files: [BTreeMap<String, Secret>; 2]) -> Result<Option<Keyring>, String> {
        let holdings = ["a", "b"].map(String::from).into_iter().zip(files.map(Ok)).collect();
        newest(&holdings).map(|pki| pki?.keyring).map_err(|refusal| refusal.message)
    }

    #[test]
    fn a_keyring_that_has_reached_one_master_counts() {
        let before = first();
        let trusting = rotated(&before, Key::Ca);
        let reissuing = rotated(&trusting, Key::Ca);
        assert_eq!(of([before.for_backup(), before.for_backup()]), Ok(None));
        assert_eq!(of([before.for_backup(), trusting.for_backup()]), Ok(trusting.keyring.clone()));
        assert_eq!(of([reissuing.for_backup(), trusting.for_backup()]), Ok(reissuing.keyring.clone()));
        assert_eq!(of([BTreeMap::new(), reissuing.for_backup()]), Ok(reissuing.keyring));
    }

    #[test]
    fn no_key_that_it_does_not_know_is_overwritten() {
        let (before, stranger) = (first(), first());
        let [ours, rival] = [(); 2].map(|()| rotated(&before, Key::Encryption).for_backup());
        for other in [stranger.for_backup(), rotated(&stranger, Key::Ca).for_backup(), rival.clone()] {
            assert!(of([ours.clone(), other]).unwrap_err().contains("not those of the other masters"));
        }
        let mut edited = ours.clone();
        edited.insert("encryption.json".to_owned(), rival["encryption.json"].clone());
        assert!(of([ours.clone(), edited.clone()]).unwrap_err().contains("edited by hand"));
        edited.insert(KEYRING.to_owned(), Secret::new("{\"files\": \"HUSH"));
        assert_eq!(of([ours, edited]).unwrap_err(), "keyring.json cannot be used: it is damaged.");
    }
}
