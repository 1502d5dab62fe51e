//! The passphrase or the keys of a backup, from the operator's files or from the terminal.

use std::path::Path;

use anyhow::Context;

use crate::event::Protection;
use crate::finding::{Finding, Id, Location};
use crate::secret::Secret;
use crate::store::{Backup, Decryption, Encryption, PublicKey, read_text};

/// Asks for a secret at the terminal. `None` where nobody can answer.
pub type AskSecret = fn(&str) -> Option<String>;

/// `None` only if the operator has said so.
pub(super) fn encryption(protection: &Protection, ask: AskSecret) -> Result<Option<Encryption>, Finding> {
    let Protection { passphrase_file, recipients, recipients_file, unencrypted } = protection;
    if *unencrypted {
        return Ok(None);
    }
    if let Some(file) = passphrase_file {
        return read_passphrase(file).map(Encryption::Passphrase).map(Some);
    }
    let given = recipients.iter().map(|key| PublicKey::parse(key).map_err(|error| bad_recipient(&error)));
    let mut keys = given.collect::<Result<Vec<_>, _>>()?;
    keys.extend(recipients_file.as_deref().map(read_recipients).transpose()?.unwrap_or_default());
    if keys.is_empty() {
        return new_passphrase(ask).map(Encryption::Passphrase).map(Some);
    }
    if keys.iter().any(|key| key.is_post_quantum() != keys[0].is_post_quantum()) {
        let finding = Finding::error(Id::BackupUnusable, "Post-quantum keys cannot be mixed with other keys.");
        return Err(finding.fix("Give only `age1pq1…` keys, or none of them."));
    }
    Ok(Some(Encryption::PublicKeys(keys)))
}

pub(super) fn read_backup(
    file: &Path,
    passphrase_file: Option<&Path>,
    identity: Option<&Path>,
    ask: AskSecret,
) -> Result<Backup, Finding> {
    let given = passphrase_file.map(read_passphrase).transpose()?;
    let passphrase = |of: &Path| given.or_else(|| ask(&format!("Passphrase of {}:", of.display())).map(Secret::new));
    let decryption = match identity {
        Some(path) => {
            let keys = read_text(path).map_err(Into::into);
            let keys = keys.and_then(|text| Decryption::of_key_file(&text, || passphrase(path)));
            let fix = "Give a file from `age-keygen`, or an SSH private key, with --passphrase-file if it has one.";
            Some(keys.map_err(|error| unusable(path, format!("{error:#}"), fix))?)
        }
        None if Backup::has_passphrase(file) => passphrase(file).map(Decryption::Passphrase),
        None => None,
    };
    let fix = "Give an intact file from `installer backup`, with --passphrase-file or --identity if it is encrypted.";
    Backup::read(file, decryption.as_ref()).map_err(|error| unusable(file, format!("{error:#}"), fix))
}

pub(super) fn unusable(file: &Path, why: String, fix: &str) -> Finding {
    let location = Location { file: file.display().to_string(), line: 0 };
    Finding::error(Id::BackupUnusable, format!("The file cannot be used: {why}.")).at(location).fix(fix)
}

fn new_passphrase(ask: AskSecret) -> Result<Secret, Finding> {
    let refusal = |message: &str| {
        let fix = "Give --recipient with a public key, or --passphrase-file. If you encrypt it by other means, \
            give --no-encryption.";
        Finding::error(Id::BackupNeedsKey, message).fix(fix)
    };
    let first = ask("Passphrase to encrypt the backup with:").filter(|text| !text.is_empty());
    let first = first.ok_or_else(|| {
        refusal("A backup holds the CAs' keys and every Secret, and nothing was given to encrypt it with.")
    })?;
    match ask("The same again:") {
        Some(second) if second == first => Ok(Secret::new(first)),
        _ => Err(refusal("The two passphrases differ.")),
    }
}

fn read_passphrase(path: &Path) -> Result<Secret, Finding> {
    let line = read_text(path)
        .map_err(anyhow::Error::from)
        .and_then(|text| Ok(text.lines().next().filter(|line| !line.is_empty()).context("it is empty")?.to_owned()));
    line.map(Secret::new).map_err(|error| unusable(path, format!("{error:#}"), "Put the passphrase on its first line."))
}

const RECIPIENT_FIX: &str = "Give each key as `age-keygen -y` prints it, or as it stands in a `.pub` file.";

fn bad_recipient(error: &anyhow::Error) -> Finding {
    Finding::error(Id::BackupUnusable, format!("A recipient cannot be used: {error}.")).fix(RECIPIENT_FIX)
}

fn read_recipients(path: &Path) -> Result<Vec<PublicKey>, Finding> {
    let text = read_text(path).map_err(|error| unusable(path, error.to_string(), RECIPIENT_FIX))?;
    let lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, key)| !key.is_empty() && !key.starts_with('#'));
    let at = |line| Location { file: path.display().to_string(), line };
    let keys = lines.map(|(line, key)| PublicKey::parse(key).map_err(|error| bad_recipient(&error).at(at(line))));
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    if keys.is_empty() { Err(unusable(path, "it holds no key".into(), RECIPIENT_FIX)) } else { Ok(keys) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_key_a_backup_needs_the_same_passphrase_twice() {
        let with = |ask: AskSecret| encryption(&Protection::default(), ask).map(|chosen| chosen.is_some());
        assert_eq!(with(|_| Some("sesame".into())), Ok(true));
        assert_eq!(with(|_| None).unwrap_err().id, "backup.needs-key");
        assert_eq!(with(|_| Some(String::new())).unwrap_err().id, "backup.needs-key");
        assert_eq!(with(|question| Some(question.into())).unwrap_err().message, "The two passphrases differ.");
    }

    #[test]
    fn a_private_key_among_the_recipients_is_refused_at_its_line_and_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let public = age::pq::Identity::generate().to_public();
        std::fs::write(&file, format!("\u{feff}# ops\r\n {public} \r\n\r\n")).unwrap();
        assert_eq!(read_recipients(file.path()).map(|keys| keys.len()), Ok(1));
        std::fs::write(&file, format!("{public}\nAGE-SECRET-KEY-1HUSH\n")).unwrap();
        let refusal = read_recipients(file.path()).err().unwrap();
        assert!(refusal.message.contains("a private key") && !format!("{refusal:?}").contains("HUSH"));
        assert_eq!(refusal.location.unwrap().line, 2);
    }
}
