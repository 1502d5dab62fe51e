//! The one file that says which keys a cluster has, once any has been rotated or restored. The masters' other files
//! follow from it, and of two keyrings the one with the higher serial counts.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::authority::{Ca, certificates, new_key};
use super::encryption_config::{self as encryption, EncryptionKey};
use crate::event::{Key, Stage};
use crate::secret::{Secret, nonce};

/// Below the PKI directory.
pub const KEYRING: &str = "keyring.json";
const VERSION: u32 = 1;
/// Each one's certificate, key and name.
const AUTHORITIES: [(&str, &str, &str); 3] = [
    ("ca.crt", "ca.key", "kubernetes"),
    ("etcd/ca.crt", "etcd/ca.key", "etcd-ca"),
    ("front-proxy-ca.crt", "front-proxy-ca.key", "front-proxy-ca"),
];

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyring {
    version: u32,
    /// At least the time of its change, so that a restore outranks the keyring of a master that was away.
    pub serial: i64,
    /// The SHA-256 of the cluster's first CA certificate.
    pub cluster_id: String,
    /// The latest one.
    pub rotation: Option<Rotation>,
    /// When the latest restore began, and whether it changed what pods trust.
    pub restored: Option<(i64, bool)>,
    /// The shared files. Where one has two certificates or keys, the first is in use.
    files: BTreeMap<String, String>,
    /// By file: the private key that is accepted and not yet in use, or the encryption key's name.
    next: BTreeMap<String, String>,
    /// The certificates of the CAs that were retired.
    pub former_cas: Vec<String>,
    /// No API server has these. They open the etcd snapshots of their time.
    former_encryption_keys: Vec<EncryptionKey>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rotation {
    pub key: Key,
    /// Of the command that last carried it on.
    pub id: String,
    pub stage: Stage,
    /// Whether every host and pod has been seen in this stage. Only then can the next begin.
    pub is_proven: bool,
}

impl Rotation {
    pub fn is_finished(&self) -> bool {
        self.stage == Stage::Retire && self.is_proven
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "keyring {}: {:?}", self.serial, self.rotation)
    }
}

/// The files with the public and the private halves.
fn pairs(key: Key) -> Vec<(&'static str, &'static str)> {
    match key {
        Key::Ca => AUTHORITIES.map(|(cert, key, _)| (cert, key)).into(),
        Key::ServiceAccount => vec![("sa.pub", "sa.key")],
        Key::Encryption => Vec::new(),
    }
}

impl Keyring {
    pub(super) fn new(cluster_id: String, files: BTreeMap<String, String>) -> Self {
        let (next, former_cas, former_encryption_keys) = Default::default();
        let (version, serial, rotation, restored) = (VERSION, 0, None, None);
        Self { version, serial, cluster_id, rotation, restored, files, next, former_cas, former_encryption_keys }
    }

    /// Errors never quote the file.
    pub fn parse(text: &Secret) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_str(text.expose()).ok().context("it is damaged")?;
        ensure!(json["version"].as_u64() <= Some(VERSION.into()), "it is from a newer installer");
        Self::deserialize(json).ok().context("it is damaged")
    }

    pub fn text(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub(super) fn files(&self) -> BTreeMap<String, Secret> {
        self.files.iter().map(|(name, text)| (name.clone(), Secret::new(text))).collect()
    }

    pub fn unfinished(&self) -> Option<&Rotation> {
        self.rotation.as_ref().filter(|rotation| !rotation.is_finished())
    }

    fn file(&self, name: &str) -> &str {
        self.files.get(name).map_or("", String::as_str)
    }

    /// Whether the first certificate in `text` is a Kubernetes CA that is trusted now.
    pub fn trusts(&self, text: &str) -> bool {
        certificates(text).first().is_some_and(|cert| certificates(self.file("ca.crt")).contains(cert))
    }

    pub fn has_retired(&self, text: &str) -> bool {
        certificates(text).first().is_some_and(|cert| self.former_cas.contains(cert))
    }

    /// Whether it has or had every key of an `encryption.json`.
    pub fn knows_keys_of(&self, config: &str) -> bool {
        let own = [self.encryption_keys().unwrap_or_default(), self.former_encryption_keys.clone()].concat();
        config == self.file(encryption::FILE)
            || encryption::keys(config).is_ok_and(|keys| keys.iter().all(|key| own.contains(key)))
    }

    fn encryption_keys(&self) -> Result<Vec<EncryptionKey>> {
        encryption::keys(self.file(encryption::FILE))
    }

    fn set_encryption_keys(&mut self, keys: &[EncryptionKey]) -> Result<()> {
        let text = encryption::with_keys(self.file(encryption::FILE), keys)?;
        self.files.insert(encryption::FILE.to_owned(), text);
        Ok(())
    }

    /// For the next run of `installer rotate`: the same stage until it is proven, and then the next. `own_ca` is the
    /// site's, and `now` is in Unix seconds.
    pub fn advanced(&self, key: Key, id: &str, last: Option<Stage>, own_ca: Option<&Ca>, now: i64) -> Result<Self> {
        let mut next = self.clone();
        let current = self.rotation.as_ref().filter(|it| !it.is_finished() || it.id == id);
        let (stage, is_proven) = match current {
            None => next.trust(key, own_ca).map(|()| (Stage::Trust, false))?,
            Some(it) if !it.is_proven || it.stage >= last.unwrap_or(Stage::Retire) => (it.stage, it.is_proven),
            Some(it) if it.stage == Stage::Trust => next.reissue(key).map(|()| (Stage::Reissue, false))?,
            Some(_) => next.retire(key).map(|()| (Stage::Retire, false))?,
        };
        next.rotation = Some(Rotation { key, id: id.to_owned(), stage, is_proven });
        Ok(self.followed_by(next, now))
    }

    /// With its stage proven. It is the same on every master, whenever it is computed.
    pub fn proven(&self) -> Self {
        let mut next = self.clone();
        next.rotation.iter_mut().for_each(|rotation| rotation.is_proven = true);
        self.followed_by(next, 0)
    }

    /// For data from the past. Every key that may have encrypted it is accepted until the next `rotate encryption`.
    /// `others` are the keyrings of the backup and the masters.
    pub fn restoring(&self, began: i64, others: &[Self], affects_pods: bool) -> Result<Self> {
        let mut next = self.clone();
        let differs = |name: &str| others.iter().any(|other| other.file(name) != self.file(name));
        if differs(encryption::FILE) || !self.former_encryption_keys.is_empty() {
            let mut keys = self.encryption_keys()?;
            for keyring in others.iter().chain([self]) {
                let all = [keyring.encryption_keys()?, keyring.former_encryption_keys.clone()].concat();
                keys.extend(Vec::from_iter(all.into_iter().filter(|key| !keys.contains(key))));
            }
            next.set_encryption_keys(&keys)?;
            next.former_encryption_keys.clear();
        }
        if self.restored.is_none_or(|(time, _)| time != began) {
            next.restored = Some((began, affects_pods || differs("ca.crt") || differs("sa.pub")));
            // The restore takes every host to the last stage. An earlier one must be proven on the restored data.
            next.rotation.iter_mut().for_each(|rotation| rotation.is_proven = rotation.stage == Stage::Retire);
        }
        Ok(self.followed_by(next, began))
    }

    fn followed_by(&self, next: Self, now: i64) -> Self {
        if next == *self { next } else { Self { serial: now.max(self.serial + 1), ..next } }
    }

    fn trust(&mut self, key: Key, own_ca: Option<&Ca>) -> Result<()> {
        // Two CAs of one name would leave clients to guess which has signed a certificate.
        let suffix = &nonce()[..8];
        for (public, private) in pairs(key) {
            let (added, secret) = match AUTHORITIES.iter().find(|(cert, ..)| *cert == public) {
                Some((.., name)) => {
                    let own = own_ca.filter(|_| public == "ca.crt").cloned();
                    let ca = own.map_or_else(|| Ca::generate(&format!("{name}-{suffix}")), Ok)?;
                    (ca.cert, ca.key.expose().to_owned())
                }
                None => new_key().map(|pair| (pair.public_key_pem(), pair.serialize_pem()))?,
            };
            self.files.insert(public.to_owned(), [self.file(public), &added].map(certificates).concat().concat());
            self.next.insert(private.to_owned(), secret);
        }
        if key == Key::Encryption {
            let added = EncryptionKey::generate(format!("key-{suffix}"));
            self.next.insert(encryption::FILE.to_owned(), added.name.clone());
            self.set_encryption_keys(&[self.encryption_keys()?, vec![added]].concat())?;
        }
        Ok(())
    }

    fn reissue(&mut self, key: Key) -> Result<()> {
        let mut next = std::mem::take(&mut self.next);
        let mut take = |name: &str| next.remove(name).with_context(|| format!("{KEYRING} has no new {name}"));
        for (public, private) in pairs(key) {
            self.files.insert(private.to_owned(), take(private)?);
            self.files.insert(public.to_owned(), certificates(self.file(public)).into_iter().rev().collect());
        }
        if key == Key::Encryption {
            let (name, mut keys) = (take(encryption::FILE)?, self.encryption_keys()?);
            keys.sort_by_key(|key| key.name != name);
            self.set_encryption_keys(&keys)?;
        }
        Ok(())
    }

    fn retire(&mut self, key: Key) -> Result<()> {
        for (public, _) in pairs(key) {
            let mut all = certificates(self.file(public)).into_iter();
            self.files.insert(public.to_owned(), all.next().unwrap_or_default());
            self.former_cas.extend(all.filter(|_| key == Key::Ca));
        }
        if key == Key::Encryption {
            let mut keys = self.encryption_keys()?;
            self.former_encryption_keys.extend(keys.split_off(1));
            self.set_encryption_keys(&keys)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::Pki;

    fn first() -> Keyring {
        Pki::complete(&BTreeMap::new()).unwrap().keyring_or_first()
    }

    /// The keyring before the rotation, and of each stage.
    fn stages(start: Keyring, key: Key, id: &str) -> Vec<Keyring> {
        let next = |it: &Keyring| Some(it.advanced(key, id, None, None, 0).unwrap().proven());
        std::iter::successors(Some(start), next).take(4).collect()
    }

    /// What is in use comes first.
    fn accepted(keyring: &Keyring, key: Key) -> Vec<Vec<String>> {
        let mut all: Vec<_> = pairs(key).iter().map(|(public, _)| certificates(keyring.file(public))).collect();
        let names = keyring.encryption_keys().unwrap().into_iter().map(|key| key.name);
        all.extend((key == Key::Encryption).then(|| names.collect()));
        all
    }

    #[test]
    fn each_stage_works_with_the_one_before_and_the_last_has_only_new_keys() {
        for key in [Key::Ca, Key::ServiceAccount, Key::Encryption] {
            let stages = stages(first(), key, "a");
            for pair in stages.windows(2) {
                for (before, after) in accepted(&pair[0], key).into_iter().zip(accepted(&pair[1], key)) {
                    assert!(before.contains(&after[0]) && after.contains(&before[0]), "{key:?} {pair:?}");
                }
                assert!(pair[1].serial > pair[0].serial);
                let pki = Pki::of_keyring(Keyring::parse(&Secret::new(pair[1].text())).unwrap()).unwrap();
                assert_eq!(pki.cluster_id(), stages[0].cluster_id);
            }
            for (old, new) in accepted(&stages[0], key).into_iter().zip(accepted(&stages[3], key)) {
                assert!(new.len() == 1 && new != old);
            }
        }
    }

    #[test]
    fn a_stage_is_repeated_until_it_is_proven_and_a_resumed_rotation_starts_no_other() {
        let go = |it: &Keyring, id, last| it.advanced(Key::Ca, id, last, None, 0).unwrap();
        let begun = go(&first(), "a", None);
        assert_eq!(go(&begun, "a", None), begun);
        assert_eq!(go(&begun, "b", None).files, begun.files);
        assert_eq!(go(&begun.proven(), "a", Some(Stage::Trust)), begun.proven());
        let finished = stages(first(), Key::Ca, "a").pop().unwrap();
        assert_eq!(go(&finished, "a", None), finished);
        assert_eq!(go(&finished, "b", None).unfinished().unwrap().stage, Stage::Trust);
    }

    #[test]
    fn a_restore_can_read_every_earlier_key_and_brings_no_old_ca_back() {
        let oldest = first();
        let newest = [(Key::Encryption, "a"), (Key::Encryption, "b"), (Key::Ca, "c")]
            .into_iter()
            .fold(oldest.clone(), |keyring, (key, id)| stages(keyring, key, id).pop().unwrap());
        let others = [oldest.clone(), newest.clone()];
        let restored = newest.restoring(7, &others, false).unwrap();
        let names = &accepted(&restored, Key::Encryption)[0];
        assert_eq!((names.len(), &names[0]), (3, &accepted(&newest, Key::Encryption)[0][0]));
        assert!(restored.has_retired(oldest.file("ca.crt")) && !restored.trusts(oldest.file("ca.crt")));
        assert_eq!(restored.restored, Some((7, true)));
        assert_eq!(restored.restoring(7, &others, false).unwrap(), restored);
    }

    #[test]
    fn after_a_restore_the_secrets_are_rewritten_again_before_a_key_is_retired() {
        let reissued = stages(first(), Key::Encryption, "a").remove(2);
        let resumed = reissued.restoring(7, &[], false).unwrap().advanced(Key::Encryption, "a", None, None, 0);
        assert_eq!(resumed.unwrap().rotation.unwrap().stage, Stage::Reissue);
    }
}
