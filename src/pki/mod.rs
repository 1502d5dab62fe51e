//! The cluster's certificate authorities and shared keys. They live on the masters and nowhere else.

mod authority;
mod encryption_config;
mod keyring;
mod kubeconfig;
mod leaf;
mod renewal;
mod supplied;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use crate::digest::sha256_hex;
use crate::secret::Secret;

pub use authority::{Ca, Credential, certificates, expiry};
pub use keyring::{KEYRING, Keyring, Rotation};
pub use kubeconfig::{KUBECTL_CLIENT, KubeconfigAuth, LOGIN_SCOPES, kubeconfig};
pub use leaf::{COMPONENT_LIFETIME, LEAF_LIFETIME, Leaf, ROUTER_LIFETIME};
pub(crate) use renewal::served_names;
pub use supplied::{read_certificates, router_ca};

/// The group that `admin.conf` and `installer kubeconfig` put their user in. RBAC binds it to
/// `cluster-admin`, so unlike `system:masters` it can be revoked.
pub const ADMIN_GROUP: &str = "installer:cluster-admins";

/// The files that every master shares, below the PKI directory. A key comes before its certificate, so
/// that a write which is cut short never leaves a certificate without its key.
pub const SHARED_FILES: [&str; 9] = [
    "ca.key",
    "ca.crt",
    "etcd/ca.key",
    "etcd/ca.crt",
    "front-proxy-ca.key",
    "front-proxy-ca.crt",
    "sa.key",
    "sa.pub",
    "encryption.json",
];

#[derive(Clone, Debug)]
pub struct Pki {
    pub kubernetes: Ca,
    pub etcd: Ca,
    pub front_proxy: Ca,
    service_account_key: Secret,
    service_account_public: String,
    encryption_config: Secret,
    /// `None` for keys that have never been rotated or restored.
    pub keyring: Option<Keyring>,
}

impl Pki {
    /// Takes what `files` has of [`SHARED_FILES`], and creates the rest.
    pub fn complete(files: &BTreeMap<String, Secret>) -> Result<Self> {
        let ca = |stem: &str, name: &str| match (files.get(&format!("{stem}.crt")), files.get(&format!("{stem}.key"))) {
            (Some(cert), Some(key)) => Ca::import(cert.expose(), key).with_context(|| format!("{stem}.crt")),
            (Some(_), None) => bail!("the hosts hold {stem}.crt, but no master that could be read has {stem}.key"),
            (None, _) => Ca::generate(name),
        };
        let service_account = match files.get("sa.key") {
            Some(key) => rcgen::KeyPair::from_pem(key.expose()).context("sa.key")?,
            None => authority::new_key()?,
        };
        let kept = |name: &str| files.get(name).cloned();
        Ok(Self {
            kubernetes: ca("ca", "kubernetes")?,
            etcd: ca("etcd/ca", "etcd-ca")?,
            front_proxy: ca("front-proxy-ca", "front-proxy-ca")?,
            service_account_key: kept("sa.key").unwrap_or_else(|| Secret::new(service_account.serialize_pem())),
            service_account_public: service_account.public_key_pem(),
            encryption_config: kept("encryption.json").unwrap_or_else(|| Secret::new(encryption_config::generate())),
            keyring: None,
        })
    }

    pub fn of_keyring(keyring: Keyring) -> Result<Self> {
        let files = keyring.files();
        if let Some(name) = SHARED_FILES.iter().find(|name| !files.contains_key(**name)) {
            bail!("{KEYRING} lacks {name}");
        }
        let service_account_public = files["sa.pub"].expose().to_owned();
        Ok(Self { service_account_public, keyring: Some(keyring), ..Self::complete(&files)? })
    }

    pub fn keyring_or_first(&self) -> Keyring {
        let files = self.files().map(|(name, text, _)| (name.to_owned(), text.to_owned()));
        self.keyring.clone().unwrap_or_else(|| Keyring::new(self.cluster_id(), files.collect()))
    }

    /// What a backup holds, by name below the PKI directory.
    pub fn for_backup(&self) -> BTreeMap<String, Secret> {
        let keyring = self.keyring.as_ref().map(|keyring| (KEYRING.to_owned(), Secret::new(keyring.text())));
        self.files().map(|(name, text, _)| (name.to_owned(), Secret::new(text))).chain(keyring).collect()
    }

    /// The `kid` in the header of the tokens that are signed now.
    pub fn token_key_id(&self) -> Result<String> {
        let key = authority::first_pem(&self.service_account_public)?.contents;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &key)))
    }

    /// What a Secret starts with in etcd, if it is encrypted with the key that is in use.
    pub fn encrypted_prefix(&self) -> Result<String> {
        Ok(format!("k8s:enc:secretbox:v1:{}:", encryption_config::keys(self.encryption_config.expose())?[0].name))
    }

    /// The name and text of each of [`SHARED_FILES`], and whether it is secret.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, &str, bool)> {
        let texts = [
            (self.kubernetes.key.expose(), true),
            (self.kubernetes.cert.as_str(), false),
            (self.etcd.key.expose(), true),
            (self.etcd.cert.as_str(), false),
            (self.front_proxy.key.expose(), true),
            (self.front_proxy.cert.as_str(), false),
            (self.service_account_key.expose(), true),
            (self.service_account_public.as_str(), false),
            (self.encryption_config.expose(), true),
        ];
        SHARED_FILES.into_iter().zip(texts).map(|(name, (text, secret))| (name, text, secret))
    }

    pub fn cluster_id(&self) -> String {
        self.keyring.as_ref().map_or_else(|| sha256_hex(&self.kubernetes.cert), |keyring| keyring.cluster_id.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_masters_hold_is_taken_unchanged() {
        let files = Pki::complete(&BTreeMap::new()).unwrap().for_backup();
        assert_eq!(Pki::complete(&files).unwrap().for_backup(), files);
    }

    #[test]
    fn a_certificate_without_its_key_is_never_replaced() {
        let mut files = Pki::complete(&BTreeMap::new()).unwrap().for_backup();
        files.remove("etcd/ca.key");
        assert!(Pki::complete(&files).unwrap_err().to_string().contains("etcd/ca.key"));
    }

    #[test]
    fn a_key_of_another_ca_is_refused() {
        let mut files = Pki::complete(&BTreeMap::new()).unwrap().for_backup();
        files.insert("ca.key".into(), files["etcd/ca.key"].clone());
        assert!(format!("{:#}", Pki::complete(&files).unwrap_err()).contains("does not belong"));
    }
}
