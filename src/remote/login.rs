//! Logging in: keys, certificates, keyboard-interactive and passwords, in the server's combination.

use std::path::Path;
use std::time::Duration;

use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Dialogue};
use russh::keys::agent::AgentIdentity;
use russh::keys::{Certificate, HashAlg, PrivateKeyWithHashAlg, PublicKey};
use russh::{MethodKind, MethodSet, Signer};

use super::connection::Handle;
use super::error::{ErrorKind, RemoteError, Result};
use super::identity::{self, Identity, KeyError, Keyring};
use super::prompt::Operator;
use super::settings::Settings;
use crate::secret::Secret;
use crate::text::list;

/// Long enough to touch a security key or to approve a push message.
const REPLY_TIME: Duration = Duration::from_secs(60);
const MOST_DIALOGUE_ROUNDS: usize = 8;

struct Login<'a> {
    handle: &'a mut Handle,
    settings: &'a Settings,
    operator: &'a Operator,
    keyring: &'a Keyring,
    is_inventory_host: bool,
    /// What the server will take next.
    methods: MethodSet,
    tried: Vec<String>,
    passwords_sent: usize,
    is_in: bool,
}

pub async fn log_in(
    handle: &mut Handle,
    settings: &Settings,
    operator: &Operator,
    keyring: &Keyring,
    is_inventory_host: bool,
) -> Result<()> {
    let first = reply(handle.authenticate_none(&settings.user)).await?;
    let mut login = Login {
        handle,
        settings,
        operator,
        keyring,
        is_inventory_host,
        methods: MethodSet::empty(),
        tried: Vec::new(),
        passwords_sent: 0,
        is_in: false,
    };
    login.note(first);
    let offered: Vec<&str> = login.methods.iter().map(<&str>::from).collect();
    if !login.is_in && offered.is_empty() {
        return Err(lost());
    }
    let mut untried: Vec<(&str, MethodKind)> = vec![
        ("pubkeyauthentication", MethodKind::PublicKey),
        ("passwordauthentication", MethodKind::Password),
        ("kbdinteractiveauthentication", MethodKind::KeyboardInteractive),
    ];
    untried.retain(|(keyword, _)| settings.config.flag(keyword) != Some(false));
    if let Some(preferred) = settings.config.get("preferredauthentications") {
        let place = |method: &MethodKind| preferred.split(',').position(|name| name == <&str>::from(method));
        untried.retain(|(_, method)| place(method).is_some());
        untried.sort_by_key(|(_, method)| place(method));
    }
    while let Some(next) = untried.iter().position(|(_, method)| login.wants(*method)) {
        match untried.remove(next).1 {
            MethodKind::PublicKey => login.keys().await?,
            MethodKind::Password => login.password().await?,
            _ => login.dialogue().await?,
        }
    }
    if login.is_in { Ok(()) } else { Err(login.refusal(&offered)) }
}

impl Login<'_> {
    fn wants(&self, method: MethodKind) -> bool {
        !self.is_in && self.methods.contains(&method)
    }

    /// Returns whether the server took it, wholly or as one factor.
    fn note(&mut self, result: AuthResult) -> bool {
        match result {
            AuthResult::Success => self.is_in = true,
            AuthResult::Failure { remaining_methods, partial_success } => {
                self.methods = remaining_methods;
                return partial_success;
            }
        }
        true
    }

    async fn keys(&mut self) -> Result<()> {
        let mut agent = identity::agent(self.settings).await;
        let mut held = Vec::new();
        if let Some(agent) = &mut agent {
            if let Some(binding) = self.handle.agent_session_binding() {
                // Only keys that are tied to a destination need this, and older agents refuse it.
                let _ = reply(agent.bind_session(binding, false)).await;
            }
            held = reply(agent.request_identities()).await.unwrap_or_default();
        }
        // Never SHA-1, which is what russh makes of no hash.
        let hash = reply(self.handle.best_supported_rsa_hash()).await?.flatten().unwrap_or(HashAlg::Sha256);
        for identity in identity::identities(self.settings, &held, self.is_inventory_host) {
            if !self.wants(MethodKind::PublicKey) {
                break;
            }
            let outcome = match (&identity, &mut agent) {
                (Identity::Agent(held), Some(agent)) => {
                    self.offer((**held).clone(), hash, agent).await.ok_or_else(|| "the agent did not sign".to_owned())
                }
                (Identity::File { path, public, certificate }, _) => {
                    self.file_key(path, public.as_ref(), certificate.as_deref(), hash).await?
                }
                (Identity::Agent(_), None) => continue,
            };
            let remark = match outcome.map(|result| self.note(result)) {
                Ok(true) => " (accepted, but not enough)".to_owned(),
                Ok(false) => String::new(),
                Err(why) => format!(" ({why})"),
            };
            self.tried.push(identity.describe() + &remark);
        }
        Ok(())
    }

    /// `None` if the server would take the key but the signer did not sign.
    async fn offer(&mut self, identity: AgentIdentity, hash: HashAlg, signer: &mut impl Signer) -> Option<AuthResult> {
        let (user, hash) = (&self.settings.user, identity.public_key().algorithm().is_rsa().then_some(hash));
        match identity {
            AgentIdentity::PublicKey { key, .. } => {
                reply(self.handle.authenticate_publickey_with(user, key, hash, signer)).await.ok()
            }
            AgentIdentity::Certificate { certificate, .. } => {
                reply(self.handle.authenticate_certificate_with(user, certificate, hash, signer)).await.ok()
            }
        }
    }

    async fn file_key(
        &mut self,
        path: &Path,
        public: Option<&PublicKey>,
        certificate: Option<&Certificate>,
        hash: HashAlg,
    ) -> Result<Result<AuthResult, String>> {
        let Self { settings, operator, keyring, .. } = *self;
        let passphrase = settings.target.ssh.key_passphrase.as_ref();
        let mut key = keyring.open(path, passphrase, None).await;
        if matches!(key, Err(KeyError::Locked)) {
            // Nobody is asked for the passphrase of a key that the server does not want.
            let shown =
                certificate.cloned().map(AgentIdentity::from).or_else(|| public.cloned().map(AgentIdentity::from));
            if let Some(shown) = shown
                && let Some(refused) = self.offer(shown, hash, &mut NoSigner).await
            {
                return Ok(Ok(refused));
            }
            key = keyring.open(path, passphrase, settings.may_ask().then_some(operator)).await;
        }
        let key = match key {
            Ok(key) => PrivateKeyWithHashAlg::new(key, Some(hash)),
            Err(KeyError::Locked) => return Ok(Err("needs its passphrase".to_owned())),
            Err(KeyError::Unusable(why)) => return Ok(Err(why)),
        };
        let user = &settings.user;
        Ok(Ok(match certificate {
            Some(certificate) => reply(self.handle.authenticate_openssh_cert(user, key, certificate.clone())).await?,
            None => reply(self.handle.authenticate_publickey(user, key)).await?,
        }))
    }

    /// The inventory's password is sent once only, as every failure counts towards a lock-out.
    async fn next_password(&mut self) -> Option<Secret> {
        let Settings { target, user, .. } = self.settings;
        let (name, operator) = (&target.name, self.operator);
        let password = match (&target.ssh.password, self.passwords_sent) {
            (Some(given), 0) => given.clone(),
            _ if !self.settings.may_ask() => return None,
            (None, 0) if self.is_inventory_host => {
                operator.secret(format!("SSH password for {user} (tried on every host):")).await?
            }
            (None, 0) => operator.secret(format!("SSH password for {user} on {name}:")).await?,
            (None, 1) => operator.secret(format!("That was refused. SSH password for {user} on {name}:")).await?,
            _ => return None,
        };
        self.passwords_sent += 1;
        self.tried.push("a password".to_owned());
        Some(password)
    }

    async fn password(&mut self) -> Result<()> {
        while self.wants(MethodKind::Password)
            && let Some(password) = self.next_password().await
        {
            let result = reply(self.handle.authenticate_password(&self.settings.user, password.expose())).await?;
            if self.note(result) {
                break;
            }
        }
        Ok(())
    }

    async fn dialogue(&mut self) -> Result<()> {
        let Settings { target, user, .. } = self.settings;
        let mut turn = reply(self.handle.authenticate_keyboard_interactive_start(user, None)).await?;
        for _ in 0..MOST_DIALOGUE_ROUNDS {
            let (instructions, prompts) = match turn {
                Dialogue::InfoRequest { instructions, prompts, .. } => (instructions, prompts),
                Dialogue::Success => {
                    self.is_in = true;
                    return Ok(());
                }
                Dialogue::Failure { remaining_methods, .. } => {
                    self.methods = remaining_methods;
                    return Ok(());
                }
            };
            let mut answers = Vec::new();
            for prompt in prompts {
                let words = prompt.prompt.to_lowercase();
                let answer = if words.starts_with("password") {
                    self.next_password().await.map(|password| password.expose().to_owned())
                } else if self.settings.may_ask() {
                    self.tried.push(format!("the question `{}`", prompt.prompt.trim()));
                    let question =
                        format!("{user} on {}: {}", target.name, format!("{instructions} {}", prompt.prompt).trim());
                    self.operator.ask(question, !prompt.echo).await
                } else {
                    None
                };
                let Some(answer) = answer else {
                    // The dialogue cannot be left half-way, so no other method can follow.
                    self.methods = MethodSet::empty();
                    return Ok(());
                };
                answers.push(answer);
            }
            turn = reply(self.handle.authenticate_keyboard_interactive_respond(answers)).await?;
        }
        self.methods = MethodSet::empty();
        Ok(())
    }

    fn refusal(&self, offered: &[&str]) -> RemoteError {
        let user = &self.settings.user;
        let tried = match self.tried.is_empty() {
            true => "there is no key or password to try".to_owned(),
            false => format!("tried {}", list(&self.tried, 8)),
        };
        let fix = if tried.contains("passphrase") {
            "Add the key to ssh-agent, set `ssh.key_passphrase`, or run in a terminal to be asked.".to_owned()
        } else if tried.contains("not enough") {
            "The server wants a second factor. Set `ssh.password`, or run in a terminal to be asked.".to_owned()
        } else if self.is_inventory_host && (self.passwords_sent > 0 || !offered.contains(&"publickey")) {
            "Check `ssh.user` and `ssh.password`. Without the latter, a run in a terminal asks for it.".to_owned()
        } else if self.handle.is_closed() && self.tried.len() > 1 {
            "The server hung up after too many tries (MaxAuthTries). Name the right key in `ssh.key`.".to_owned()
        } else if self.is_inventory_host {
            format!("Set `ssh.user` and `ssh.key` (or `ssh.password`), or add your key to {user}'s authorized_keys.")
        } else {
            format!("Set User and IdentityFile for {} in ~/.ssh/config.", self.settings.target.name)
        };
        let message = format!("cannot log in as {user}: {tried}; the server takes {}", offered.join(", "));
        RemoteError::new(ErrorKind::Auth, message).with_fix(fix)
    }
}

async fn reply<T, E>(request: impl Future<Output = Result<T, E>>) -> Result<T> {
    tokio::time::timeout(REPLY_TIME, request).await.ok().and_then(Result::ok).ok_or_else(lost)
}

fn lost() -> RemoteError {
    RemoteError::new(ErrorKind::Connect, "the server stopped answering during the login")
        .with_fix("See sshd's log on the host.")
}

/// Lets a key be offered without being unlocked.
struct NoSigner;

impl Signer for NoSigner {
    type Error = russh::SendError;

    async fn auth_sign(&mut self, _: &AgentIdentity, _: Option<HashAlg>, _: Vec<u8>) -> Result<Vec<u8>, Self::Error> {
        Err(russh::SendError {})
    }
}
