//! Whether a server's key is the one that the operator expects.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use russh::Preferred;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::error::{ErrorKind, RemoteError, Result};
use super::known_hosts::{self, Entry, Marker};
use super::prompt::Operator;
use super::settings::{ConnectOptions, Settings};
use crate::finding::Location;
use crate::secret::random;
use crate::text::quote;

#[derive(Clone)]
pub struct Trust {
    /// What the host is called, the name that is connected to first.
    hosts: Vec<String>,
    /// The same, as known_hosts writes them.
    names: Vec<String>,
    entries: Vec<Entry>,
}

#[derive(Debug)]
pub enum Verdict {
    Known,
    /// With the reason why its certificate does not count, if it showed one.
    Unknown(PublicKey, Option<String>),
    Refused(RemoteError),
}

impl Trust {
    /// `accepted` is a key agreed to earlier in this run, which holds even where no file could record it.
    pub fn load(settings: &Settings, accepted: Option<&PublicKey>) -> Self {
        let (mut hosts, port) = match settings.config.get("hostkeyalias") {
            Some(alias) => (vec![alias.to_lowercase()], 22),
            None => (vec![settings.host.to_lowercase(), settings.target.name.to_lowercase()], settings.port),
        };
        hosts.dedup();
        let names: Vec<String> = hosts.iter().map(|host| known_hosts::name(host, port)).collect();
        let wanted = if port == 22 { names.clone() } else { [names.as_slice(), &hosts].concat() };
        let mut entries = Vec::new();
        for file in ["userknownhostsfile", "globalknownhostsfile"].map(|keyword| settings.file_list(keyword)).concat() {
            let text = std::fs::read(&file).unwrap_or_default();
            entries.extend(known_hosts::entries(&file, &String::from_utf8_lossy(&text), &wanted));
        }
        entries.extend(accepted.map(|key| Entry {
            marker: Marker::Plain,
            key: key.clone(),
            name: names[0].clone(),
            location: Location { file: "accepted earlier in this run".to_owned(), line: 0 },
        }));
        Self { hosts, names, entries }
    }

    /// Key and certificate types to ask for. Known types come first, so that the server shows a key we can check.
    pub fn algorithms(&self) -> (Vec<Algorithm>, Vec<Algorithm>) {
        let mut keys = Preferred::DEFAULT.key.to_vec();
        keys.retain(|algorithm| *algorithm != Algorithm::Rsa { hash: None });
        let certificates = if self.marked(Marker::Authority).next().is_some() { keys.clone() } else { Vec::new() };
        keys.sort_by_key(|algorithm| {
            let fits = |known: Algorithm| known == *algorithm || (known.is_rsa() && algorithm.clone().is_rsa());
            let of_type = self.marked(Marker::Plain).filter(|entry| fits(entry.key.algorithm()));
            of_type.map(|entry| self.names.iter().position(|name| *name == entry.name).unwrap_or(8)).min().unwrap_or(9)
        });
        (keys, certificates)
    }

    pub fn judge(&self, shown: &PublicKeyOrCertificate) -> Verdict {
        let key = shown.public_key();
        let is_it = |entry: &Entry| entry.key.key_data() == key.key_data();
        let signer = shown.certificate().map(Certificate::signature_key);
        if let Some(entry) =
            self.marked(Marker::Revoked).find(|entry| is_it(entry) || signer == Some(entry.key.key_data()))
        {
            let what = if is_it(entry) { "the host key" } else { "the host certificate's authority" };
            let message = format!("{what} {} is revoked ({})", fingerprint(entry.key.key_data()), entry.location);
            let fix = "Give the host a new key or certificate. A revoked one may have been stolen.";
            return Verdict::Refused(RemoteError::new(ErrorKind::HostKey, message).with_fix(fix));
        }
        let flaw = match shown.certificate().map(|certificate| self.certified(certificate)) {
            Some(Ok(())) => return Verdict::Known,
            Some(Err(flaw)) => Some(flaw),
            None => None,
        };
        for name in &self.names {
            let known: Vec<&Entry> = self.marked(Marker::Plain).filter(|entry| entry.name == *name).collect();
            if known.iter().any(|entry| is_it(entry)) {
                return Verdict::Known;
            }
            if let Some(old) = known.iter().find(|entry| entry.key.algorithm() == key.algorithm()).or(known.first()) {
                return Verdict::Refused(changed(old, &key));
            }
        }
        // As in ssh, a key known without the port counts for any port, but a different one there proves nothing.
        if self.marked(Marker::Plain).any(is_it) { Verdict::Known } else { Verdict::Unknown(key, flaw) }
    }

    /// Adds the key to the operator's first known_hosts file.
    pub fn record(&self, settings: &Settings, key: &PublicKey) -> io::Result<()> {
        let Some(file) = settings.file_list("userknownhostsfile").into_iter().next() else { return Ok(()) };
        let name = match settings.config.flag("hashknownhosts") {
            Some(true) => known_hosts::hashed(&self.names[0], &random::<20>()),
            _ => self.names[0].clone(),
        };
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap_or(Path::new(".")))?;
        let is_mid_line = std::fs::read(&file).is_ok_and(|text| text.last().is_some_and(|last| *last != b'\n'));
        let key = key.to_openssh().map_err(io::Error::other)?;
        let line = format!("{}{name} {key}\n", if is_mid_line { "\n" } else { "" });
        std::fs::OpenOptions::new().append(true).create(true).open(file)?.write_all(line.as_bytes())
    }

    fn certified(&self, certificate: &Certificate) -> Result<(), String> {
        let authorities: Vec<_> =
            self.marked(Marker::Authority).map(|entry| entry.key.fingerprint(HashAlg::Sha256)).collect();
        let principals = certificate.valid_principals();
        let names_us = |principal: &String| self.hosts.iter().any(|host| known_hosts::matches(principal, host));
        if !authorities.contains(&certificate.signature_key().fingerprint(HashAlg::Sha256)) {
            Err(format!("is signed by an unknown authority, {}", fingerprint(certificate.signature_key())))
        } else if !certificate.cert_type().is_host() || !certificate.critical_options().is_empty() {
            Err("is not a plain host certificate".to_owned())
        } else if !principals.is_empty() && !principals.iter().any(names_us) {
            Err(format!("is for {}", principals.join(", ")))
        } else {
            certificate
                .validate(&authorities)
                .map_err(|_| "has expired, is not yet valid or is badly signed".to_owned())
        }
    }

    fn marked(&self, marker: Marker) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.marker == marker)
    }
}

/// As `ssh-keygen -l` prints it, after the key's type.
fn fingerprint(key: &KeyData) -> String {
    format!("{} {}", key.algorithm(), key.fingerprint(HashAlg::Sha256))
}

fn changed(old: &Entry, new: &PublicKey) -> RemoteError {
    let (was, is) = (fingerprint(old.key.key_data()), fingerprint(new.key_data()));
    let message = format!("the host key has changed: expected {was} ({}), but the host showed {is}", old.location);
    let cure = match old.location.line {
        0 => "run the command again".to_owned(),
        _ => format!("run `ssh-keygen -f {} -R {}`", quote(&old.location.file), quote(&old.name)),
    };
    RemoteError::new(ErrorKind::HostKey, message)
        .with_fix(format!("Someone may be intercepting the connection. If you know that the host was rebuilt, {cure}."))
}

/// Succeeds if the operator agrees to an unknown key: by flag, by configuration or by answering.
pub async fn consent(
    settings: &Settings,
    options: &ConnectOptions,
    operator: &Operator,
    key: &PublicKey,
    flaw: Option<String>,
) -> Result<()> {
    let policy = settings.config.get("stricthostkeychecking").unwrap_or("ask");
    if options.accept_new_host_keys || matches!(policy, "accept-new" | "no" | "off" | "false") {
        return Ok(());
    }
    let flaw = flaw.map(|flaw| format!(", and its certificate {flaw}")).unwrap_or_default();
    let message = format!("the host key {} is not known{flaw}", fingerprint(key.key_data()));
    if policy == "ask" && settings.may_ask() {
        let place = known_hosts::name(&settings.host, settings.port);
        let question =
            format!("{} ({place}): {message}.\nTrust it and add it to known_hosts? (yes/no)", settings.target.name);
        let answer = operator.ask(question, false).await.unwrap_or_default();
        if answer.trim().eq_ignore_ascii_case("yes") || answer.trim() == key.fingerprint(HashAlg::Sha256).to_string() {
            return Ok(());
        }
    }
    Err(RemoteError::new(ErrorKind::HostKey, message).with_fix(
        "Compare it with `ssh-keygen -lf /etc/ssh/ssh_host_TYPE_key.pub` on the host. Then connect once with ssh, \
         or run again with --accept-new-host-keys.",
    ))
}
