//! The age encryption of a backup: whom it is encrypted to, and what decrypts it.

// The crate prefers post-quantum keys, but X25519 and SSH keys are the ones that operators have.
#![allow(deprecated)]

use std::io::{BufRead, Read, Write};

use age::secrecy::SecretString;
use age::stream::StreamWriter;
use age::{DecryptError, pq, scrypt, ssh, x25519};
use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::secret::Secret;

pub(super) const MAGIC: &[u8] = b"age-encryption.org/";
/// The `age` program's. The crate's own depend on the machine, so a slow one could refuse a fast one's backup.
const WORK_FACTOR: u8 = 18;
const MOST_WORK_FACTOR: u8 = 22;

type Identities = Vec<Box<dyn age::Identity + Send + Sync>>;

#[derive(Clone)]
pub enum PublicKey {
    PostQuantum(Box<pq::Recipient>),
    X25519(x25519::Recipient),
    Ssh(Box<ssh::Recipient>),
}

impl PublicKey {
    /// An error never quotes the text, which may be a private key.
    pub fn parse(text: &str) -> Result<Self> {
        let is_private = text.starts_with("AGE-SECRET-KEY") || text.contains("PRIVATE KEY");
        ensure!(!is_private, "it is a private key, and the public one is needed");
        (text.parse().map(|key| Self::PostQuantum(Box::new(key))).ok())
            .or_else(|| text.parse().map(Self::X25519).ok())
            .or_else(|| text.parse().map(|key| Self::Ssh(Box::new(key))).ok())
            .context("it is not an age, ssh-ed25519 or ssh-rsa public key")
    }

    pub fn is_post_quantum(&self) -> bool {
        matches!(self, Self::PostQuantum(_))
    }

    fn recipient(&self) -> &dyn age::Recipient {
        match self {
            Self::PostQuantum(key) => key.as_ref(),
            Self::X25519(key) => key,
            Self::Ssh(key) => key.as_ref(),
        }
    }
}

#[derive(Clone)]
pub enum Encryption {
    Passphrase(Secret),
    PublicKeys(Vec<PublicKey>),
}

impl Encryption {
    /// Also returns what decrypts the output, so that it can be read back. For public keys that is one more key,
    /// which is never stored.
    pub(super) fn wrap<W: Write>(&self, output: W) -> Result<(StreamWriter<W>, Decryption)> {
        let (encryptor, decryption) = match self {
            Self::Passphrase(passphrase) => {
                let mut recipient = scrypt::Recipient::new(for_age(passphrase));
                recipient.set_work_factor(WORK_FACTOR);
                let encryptor = age::Encryptor::with_recipients([&recipient as _].into_iter())?;
                (encryptor, Decryption::Passphrase(passphrase.clone()))
            }
            Self::PublicKeys(keys) => {
                let (own, identity) = throwaway_key(keys.iter().any(PublicKey::is_post_quantum));
                (age::Encryptor::with_recipients(keys.iter().chain([&own]).map(PublicKey::recipient))?, identity)
            }
        };
        Ok((encryptor.wrap_output(output)?, decryption))
    }
}

fn throwaway_key(is_post_quantum: bool) -> (PublicKey, Decryption) {
    if is_post_quantum {
        let key = pq::Identity::generate();
        (PublicKey::PostQuantum(Box::new(key.to_public())), Decryption::PrivateKeys(vec![Box::new(key)]))
    } else {
        let key = x25519::Identity::generate();
        (PublicKey::X25519(key.to_public()), Decryption::PrivateKeys(vec![Box::new(key)]))
    }
}

pub enum Decryption {
    Passphrase(Secret),
    PrivateKeys(Identities),
}

impl Decryption {
    /// From an age identity file or an SSH private key. `passphrase` is called if the SSH key has one.
    pub fn of_key_file(text: &str, passphrase: impl FnOnce() -> Option<Secret>) -> Result<Self> {
        let text = text.trim().lines().map(|line| format!("{}\n", line.trim())).collect::<String>();
        if !text.starts_with("-----BEGIN") {
            return Ok(Self::PrivateKeys(age::IdentityFile::from_buffer(text.as_bytes())?.into_identities()?));
        }
        let key = match ssh::Identity::from_buffer(text.as_bytes(), None)? {
            ssh::Identity::Unencrypted(key) => key,
            ssh::Identity::Encrypted(key) => {
                let passphrase = passphrase().context("the key has a passphrase, and none was given")?;
                key.decrypt(for_age(&passphrase)).ok().context("the key's passphrase is wrong")?
            }
            ssh::Identity::Unsupported(_) => bail!("age cannot use this kind of SSH key"),
        };
        Ok(Self::PrivateKeys(vec![Box::new(ssh::Identity::from(key))]))
    }

    pub(super) fn passphrase(&self) -> Result<&Secret> {
        match self {
            Self::Passphrase(passphrase) => Ok(passphrase),
            Self::PrivateKeys(_) => bail!("it is encrypted with a passphrase, not to a key"),
        }
    }

    pub(super) fn open<R: BufRead>(&self, input: R) -> Result<impl Read + use<R>> {
        let decryptor = age::Decryptor::new_buffered(input).context("it is damaged")?;
        let opened = match self {
            Self::PrivateKeys(keys) if !decryptor.is_scrypt() => decryptor.decrypt(keys.iter().map(|key| &**key as _)),
            _ => {
                ensure!(decryptor.is_scrypt(), "it is encrypted to public keys, and no private key was given");
                let mut identity = scrypt::Identity::new(for_age(self.passphrase()?));
                identity.set_max_work_factor(MOST_WORK_FACTOR);
                decryptor.decrypt([&identity as _].into_iter())
            }
        };
        opened.map_err(|error| match (error, self) {
            (DecryptError::DecryptionFailed, Self::Passphrase(_)) => anyhow!("the passphrase is wrong"),
            (DecryptError::NoMatchingKeys, _) => anyhow!("it is not encrypted to this key"),
            (other, _) => anyhow!(other).context("it is damaged"),
        })
    }
}

pub(super) fn has_passphrase(input: impl BufRead) -> bool {
    age::Decryptor::new_buffered(input).is_ok_and(|decryptor| decryptor.is_scrypt())
}

fn for_age(passphrase: &Secret) -> SecretString {
    passphrase.expose().into()
}
