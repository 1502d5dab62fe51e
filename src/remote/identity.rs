//! The keys and certificates that the operator can log in with.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{self, Certificate, PrivateKey, PublicKey};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use super::prompt::Operator;
use super::settings::{Settings, under_home};
use crate::secret::Secret;

pub enum Identity {
    Agent(Box<AgentIdentity>),
    /// The public half is missing for an encrypted key in an old format.
    File {
        path: PathBuf,
        public: Option<PublicKey>,
        certificate: Option<Box<Certificate>>,
    },
}

impl Identity {
    pub fn describe(&self) -> String {
        match self {
            Self::Agent(held) if held.comment().is_empty() => "a key in the agent".to_owned(),
            Self::Agent(held) => format!("{} in the agent", held.comment()),
            Self::File { path, certificate: None, .. } => path.display().to_string(),
            Self::File { path, .. } => format!("the certificate of {}", path.display()),
        }
    }
}

pub async fn agent(settings: &Settings) -> Option<AgentClient<UnixStream>> {
    let socket = match settings.config.all("identityagent").first().map_or("SSH_AUTH_SOCK", String::as_str) {
        "none" => return None,
        "SSH_AUTH_SOCK" => std::env::var_os("SSH_AUTH_SOCK")?.into(),
        name if name.starts_with('$') && !name.starts_with("${") => std::env::var_os(&name[1..])?.into(),
        path => settings.path(path),
    };
    AgentClient::connect_uds(socket).await.ok()
}

/// In the order to offer them, which matters under MaxAuthTries: the inventory's key, then as ssh does.
pub fn identities(settings: &Settings, held: &[AgentIdentity], is_inventory_host: bool) -> Vec<Identity> {
    let own = settings.target.ssh.key.as_deref().map(under_home);
    let mut paths = settings.files("identityfile");
    paths.retain(|path| path.exists() && Some(path) != own.as_ref());
    paths.extend(own.clone());
    let named_certificates = settings.files("certificatefile");

    let mut ranked: Vec<(u8, Identity)> = Vec::new();
    let mut others: Vec<&AgentIdentity> = held.iter().collect();
    for path in paths {
        let public = public_half(&path);
        let is_it =
            |key: &keys::ssh_key::public::KeyData| public.as_ref().is_some_and(|public| public.key_data() == key);
        let in_agent: Vec<&AgentIdentity> = others.extract_if(.., |held| is_it(held.public_key().key_data())).collect();
        let rank = match Some(&path) == own.as_ref() {
            true if is_inventory_host => 0,
            _ if !in_agent.is_empty() => 1,
            _ => 3,
        };
        let files = named_certificates.iter().cloned().chain([with_suffix(&path, "-cert.pub")]);
        let certificates = files.filter_map(|file| keys::load_openssh_certificate(file).ok());
        let certificates = certificates.filter(|certificate| is_it(certificate.public_key()));
        if in_agent.is_empty() {
            let file = |certificate| Identity::File { path: path.clone(), public: public.clone(), certificate };
            ranked
                .extend(certificates.map(|found| Some(Box::new(found))).chain([None]).map(|found| (rank, file(found))));
        } else {
            let all = certificates.map(AgentIdentity::from).chain(in_agent.into_iter().cloned());
            ranked.extend(all.map(|held| (rank, Identity::Agent(Box::new(held)))));
        }
    }
    if settings.config.flag("identitiesonly") != Some(true) {
        let certificates = named_certificates.iter().filter_map(|file| keys::load_openssh_certificate(file).ok());
        let usable =
            certificates.filter(|it| others.iter().any(|held| held.public_key().key_data() == it.public_key()));
        let all = usable.map(AgentIdentity::from).chain(others.iter().map(|held| (*held).clone()));
        ranked.extend(all.map(|held| (2, Identity::Agent(Box::new(held)))));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, identity)| identity).collect()
}

fn public_half(path: &Path) -> Option<PublicKey> {
    let text = crate::store::read_text(path).unwrap_or_default();
    let of_private = PrivateKey::from_openssh(&text).ok().or_else(|| keys::decode_secret_key(&text, None).ok());
    of_private
        .map(|key| key.public_key().clone())
        .or_else(|| PublicKey::from_openssh(text.trim()).ok())
        .or_else(|| keys::load_public_key(with_suffix(path, ".pub")).ok())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Private keys by file, so that each is unlocked once for all hosts.
#[derive(Default)]
pub struct Keyring(Mutex<HashMap<PathBuf, Arc<PrivateKey>>>);

pub enum KeyError {
    Locked,
    Unusable(String),
}

impl Keyring {
    /// Asks for the passphrase only if there is an `operator` to ask.
    pub async fn open(
        &self,
        path: &Path,
        passphrase: Option<&Secret>,
        operator: Option<&Operator>,
    ) -> Result<Arc<PrivateKey>, KeyError> {
        let mut keys = self.0.lock().await;
        if let Some(key) = keys.get(path) {
            return Ok(key.clone());
        }
        // The caller names the file.
        let cause = |error: std::io::Error| error.to_string().rsplit(": ").next().unwrap_or_default().to_owned();
        let text = crate::store::read_text(path).map_err(|error| KeyError::Unusable(cause(error)))?;
        let is_encrypted =
            text.contains("ENCRYPTED") || PrivateKey::from_openssh(&text).is_ok_and(|key| key.is_encrypted());
        let key = if is_encrypted {
            unlock(path, &text, passphrase, operator).await?
        } else {
            keys::decode_secret_key(&text, None).map_err(|_| KeyError::Unusable("not a private key".to_owned()))?
        };
        if key.algorithm().as_str().starts_with("sk-") {
            return Err(KeyError::Unusable("a security key works only through ssh-agent".to_owned()));
        }
        Ok(keys.entry(path.to_owned()).or_insert(Arc::new(key)).clone())
    }
}

async fn unlock(
    path: &Path,
    text: &str,
    given: Option<&Secret>,
    operator: Option<&Operator>,
) -> Result<PrivateKey, KeyError> {
    let wrong = || KeyError::Unusable("wrong passphrase".to_owned());
    let mut failure = KeyError::Locked;
    if let Some(given) = given {
        match decrypt(text.to_owned(), given.clone()).await {
            Some(key) => return Ok(key),
            None => failure = wrong(),
        }
    }
    let Some(operator) = operator else { return Err(KeyError::Locked) };
    for attempt in ["", " (second try)", " (last try)"] {
        let Some(typed) = operator.secret(format!("Passphrase for {}{attempt}:", path.display())).await else { break };
        match decrypt(text.to_owned(), typed).await {
            Some(key) => return Ok(key),
            None => failure = wrong(),
        }
    }
    Err(failure)
}

async fn decrypt(text: String, passphrase: Secret) -> Option<PrivateKey> {
    tokio::task::spawn_blocking(move || keys::decode_secret_key(&text, Some(passphrase.expose())).ok()).await.ok()?
}
