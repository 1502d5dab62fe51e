//! From a fresh session to a root shell, through sudo where that is needed.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::channel::Channel;
use super::error::{ErrorKind, RemoteError, Result};
use super::prompt::Operator;
use super::shell::{Reader, Shell, dropped, last_words};
use crate::secret::Secret;

/// The only command that sshd and sudo ever see. sh, fish, zsh and tcsh all read it alike. It says
/// who it runs as, so nothing is sent until the start-up files are done, and then runs one line.
pub const GREETER: &str =
    r#"bash --noprofile --norc -c 'echo "installer-ready:$EUID $SSH_CONNECTION"; read -r line && eval "$line"'"#;
const PROMPT: &str = "installer-ready:password";
/// Start-up files and PAM modules can be slow.
const PATIENCE: Duration = Duration::from_secs(45);

static GREETING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?-u)installer-ready:(password|[0-9]+ [^\n]*\n)").expect("the pattern is valid"));

/// What has been learnt about a host's sudo.
pub struct Sudo {
    host: String,
    pub needs_terminal: bool,
    password: Option<Secret>,
    times_asked: u8,
    has_worked: bool,
}

enum Heard {
    Ready {
        is_root: bool,
        ssh_connection: String,
    },
    PasswordPrompt,
    /// The session ended with these words.
    End(String),
}

impl Sudo {
    pub fn new(host: &str, password: Option<Secret>) -> Self {
        // The operator is not asked to second-guess the inventory.
        let times_asked = if password.is_some() { 2 } else { 0 };
        Self { host: host.to_owned(), needs_terminal: false, has_worked: false, times_asked, password }
    }

    /// `None` means that something was learnt, and that a new session should be tried.
    pub async fn elevate(&mut self, mut channel: Channel, user: &str, operator: &Operator) -> Result<Option<Shell>> {
        let ssh_connection = match listen(&mut channel).await? {
            Heard::Ready { is_root: true, ssh_connection } => return self.start(channel, &ssh_connection).await,
            Heard::Ready { ssh_connection, .. } => ssh_connection,
            Heard::PasswordPrompt => return Err(no_shell(user, PROMPT)),
            Heard::End(words) if self.has_worked => return Err(faltered(&words)),
            Heard::End(words) => return Err(no_shell(user, &words)),
        };
        // Without a password, -n keeps PAM from counting a failure against the account.
        let mode = if self.password.is_some() { format!("-S -p {PROMPT}") } else { "-n".to_owned() };
        let command = format!("LC_ALL=C exec sudo -H {mode} {GREETER} 2>&1\n");
        channel.write_all(command.as_bytes()).await.map_err(dropped)?;
        let mut heard = listen(&mut channel).await?;
        if let (Heard::PasswordPrompt, Some(password)) = (&heard, &self.password) {
            // Anything after a line break would be read by the root shell.
            let line = password.expose().split(['\n', '\r']).next().unwrap_or_default();
            channel.write_all(format!("{line}\n").as_bytes()).await.map_err(dropped)?;
            heard = listen(&mut channel).await?;
        }
        let refused = |message: String, fix: &str| Err(RemoteError::new(ErrorKind::Sudo, message).with_fix(fix));
        let give_password =
            "Set `ssh.sudo_password`, run in a terminal to be asked, or allow the user NOPASSWD in sudoers.";
        match heard {
            Heard::Ready { is_root: true, .. } => self.start(channel, &ssh_connection).await,
            Heard::Ready { .. } => {
                refused(format!("sudo does not make {user} root"), "Remove `runas_default` from sudoers.")
            }
            Heard::End(words) if words.contains("must have a tty") && !self.needs_terminal => {
                self.needs_terminal = true;
                Ok(None)
            }
            Heard::End(words) if words.contains("must have a tty") => refused(
                format!("sudo needs a terminal and sshd gives none: {}", last_words(&words)),
                &format!("Add `Defaults:{user} !requiretty` to sudoers, or set PermitTTY in sshd_config."),
            ),
            Heard::End(words)
                if words.contains("password is required") || words.contains("authentication is required") =>
            {
                drop(channel);
                match self.ask(user, operator).await {
                    true => Ok(None),
                    false => refused(format!("sudo needs a password for {user}"), give_password),
                }
            }
            Heard::PasswordPrompt => {
                drop(channel);
                match self.ask(user, operator).await {
                    true => Ok(None),
                    false => refused(format!("sudo refused the password for {user}"), "Correct `ssh.sudo_password`."),
                }
            }
            Heard::End(words) if self.has_worked => Err(faltered(&words)),
            Heard::End(words) => refused(
                format!("{user} cannot become root: {}", last_words(&words)),
                &format!("Install sudo and add `{user} ALL=(ALL) ALL` to sudoers, or log in as root."),
            ),
        }
    }

    async fn ask(&mut self, user: &str, operator: &Operator) -> bool {
        let question = match self.times_asked {
            0 => format!("sudo password for {user} (tried on every host):"),
            1 => format!("That was refused. sudo password for {user} on {}:", self.host),
            _ => return false,
        };
        self.times_asked += 1;
        self.password = operator.secret(question).await;
        self.password.is_some()
    }

    async fn start(&mut self, channel: Channel, ssh_connection: &str) -> Result<Option<Shell>> {
        let shell = timeout(PATIENCE, Shell::start(channel, ssh_connection)).await.map_err(|_| stuck(""))??;
        self.has_worked = true;
        Ok(Some(shell))
    }
}

async fn listen(channel: &mut Channel) -> Result<Heard> {
    let remarks = channel.remarks.clone();
    let mut reader = Reader::new(&mut *channel);
    let heard = timeout(PATIENCE, reader.until(&GREETING)).await;
    let words = format!("{}\n{}", reader.leftover(), remarks.text());
    match heard.map_err(|_| stuck(&words))? {
        Ok((_, greeting)) => Ok(match greeting.split_once(' ') {
            Some((id, rest)) => Heard::Ready { is_root: id == "0", ssh_connection: rest.trim().to_owned() },
            None => Heard::PasswordPrompt,
        }),
        Err(_) if channel.has_ended() => Ok(Heard::End(words)),
        Err(error) => Err(error),
    }
}

fn stuck(words: &str) -> RemoteError {
    RemoteError::new(ErrorKind::Connect, format!("no shell started in {} s: {}", PATIENCE.as_secs(), last_words(words)))
        .with_fix("Check that no start-up file or PAM module waits for input when ssh runs a command.")
}

/// Where a shell has started before, the cause is likely to pass: a shutdown, or a moment without memory.
fn faltered(words: &str) -> RemoteError {
    RemoteError::new(ErrorKind::Connect, format!("a further shell did not start: {}", last_words(words)))
        .with_fix("Check that the host is up and has memory and disk space left.")
}

fn no_shell(user: &str, words: &str) -> RemoteError {
    RemoteError::new(ErrorKind::Auth, format!("{user} can log in but cannot run bash: {}", last_words(words)))
        .with_fix("Use an account that has a login shell, no forced command and no expired password, and install bash.")
}
