//! Why a connection could not be made, in words that say what to do.

use super::settings::Settings;
use super::shell::last_words;
use super::{ErrorKind, RemoteError};

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("connection refused")]
    Refused,
    #[error("timed out")]
    TimedOut,
    #[error("unresolved name")]
    Unresolved,
    #[error("no route to host")]
    NoRoute,
    #[error("{0}")]
    Other(String),
}

impl Cause {
    /// From the C library's words, which is all that sshd and bash pass on.
    pub fn of(words: &str) -> Self {
        let lower = words.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        if has(&["connection refused"]) {
            Self::Refused
        } else if has(&["timed out"]) {
            Self::TimedOut
        } else if has(&["not known", "name resolution", "no address associated", "does not resolve"]) {
            Self::Unresolved
        } else if has(&["no route", "is unreachable"]) {
            Self::NoRoute
        } else {
            Self::Other(last_words(words))
        }
    }

    pub fn dialling(&self, target: &str, port: u16) -> RemoteError {
        RemoteError::new(ErrorKind::Dial, format!("cannot connect to {target}:{port}: {self}"))
    }
}

pub fn unreachable(settings: &Settings, cause: &Cause, from: &str) -> RemoteError {
    let Settings { host, port, .. } = settings;
    let fix = match cause {
        Cause::Refused => format!("Start sshd on the host, or set `ssh.port` if it does not listen on {port}."),
        Cause::Unresolved => {
            format!("Add {host} to DNS, or give the host an `address` or `ssh.host` in the inventory.")
        }
        _ => format!(
            "Check that the host is up and that no firewall blocks port {port}. If it is behind a bastion, \
             set ProxyJump in ~/.ssh/config or `ssh.args = [\"-J\", \"BASTION\"]`."
        ),
    };
    RemoteError::new(ErrorKind::Connect, format!("cannot connect to {host} port {port}{from}: {cause}")).with_fix(fix)
}

/// Whether the server hung up before saying anything, as sshd does beyond MaxStartups.
pub fn was_turned_away(error: &russh::Error, proxy_said: &str) -> bool {
    // Repeating a proxy's failed login could get the operator locked out of the bastion.
    hung_up(error) && (proxy_said.trim().is_empty() || proxy_said.contains("kex_exchange_identification"))
}

pub fn failed_handshake(settings: &Settings, error: &russh::Error, proxy_said: &str) -> RemoteError {
    let place = format!("{} port {}", settings.host, settings.port);
    let check_port = "Check that the port is sshd's, and that the host is not overloaded.";
    let (message, fix) = match error {
        russh::Error::NoCommonAlgo { kind, theirs, .. } => {
            let message = format!("{place} offers no {kind:?} algorithm that is supported, only {}", theirs.join(", "));
            return RemoteError::new(ErrorKind::Auth, message)
                .with_fix("Enable OpenSSH's default algorithms in sshd_config.");
        }
        _ if !proxy_said.trim().is_empty() => (
            format!("ProxyCommand failed: {}", last_words(proxy_said)),
            "Run the ProxyCommand by hand to see what it needs.",
        ),
        _ if hung_up(error) => (
            format!("{place} keeps closing the connection before the SSH handshake"),
            "See sshd's log on the host: MaxStartups, PerSourcePenalties or a ban may be turning this machine away.",
        ),
        russh::Error::ConnectionTimeout => (format!("the SSH handshake with {place} timed out"), check_port),
        _ => (format!("the SSH handshake with {place} failed: {error}"), check_port),
    };
    RemoteError::new(ErrorKind::Connect, message).with_fix(fix)
}

/// Adds PAM's reason to a refused login. One that is refused only while the host boots may be tried again.
pub fn with_banner(error: RemoteError, banner: &str) -> RemoteError {
    let line_with = |words: &str| banner.lines().find(|line| line.contains(words)).map(str::trim);
    if let Some(line) = line_with("System is booting up").or_else(|| line_with("System is going down")) {
        return RemoteError::new(ErrorKind::Connect, format!("the host does not accept logins now: {line}"))
            .with_fix("Wait until it has started.");
    }
    match line_with("account has expired").or_else(|| line_with("account is locked")) {
        Some(line) => RemoteError { message: format!("{}; it said: {line}", error.message), ..error }
            .with_fix("Have the account renewed or unlocked."),
        None => error,
    }
}

fn hung_up(error: &russh::Error) -> bool {
    matches!(error, russh::Error::Disconnect | russh::Error::HUP | russh::Error::IO(_))
}
