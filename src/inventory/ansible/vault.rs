//! Decrypts ansible-vault's formats 1.1 and 1.2: PBKDF2-SHA256, AES-256-CTR and HMAC-SHA256.

use std::io::{self, Read};
use std::num::NonZeroU32;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use aws_lc_rs::cipher::{AES_256, DecryptingKey, DecryptionContext, UnboundCipherKey};
use aws_lc_rs::{hmac, pbkdf2};

use crate::finding::{Finding, Id};
use crate::inventory::file::{MOST_BYTES, read_bytes};
use crate::inventory::paths::absolute;

const HEADER: &str = "$ANSIBLE_VAULT;";
const ITERATIONS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

pub fn is_encrypted(text: &str) -> bool {
    text.trim_start().starts_with(HEADER)
}

/// Passwords are read when the first value needs them, and once.
pub struct Vault {
    files: Vec<PathBuf>,
    passwords: OnceLock<Result<Vec<Vec<u8>>, Box<Finding>>>,
}

fn failure(message: impl Into<String>, fix: &str) -> Box<Finding> {
    Finding::error(Id::InventoryVault, message).fix(fix).into()
}

impl Vault {
    pub fn new(password_files: &[PathBuf]) -> Self {
        Self { files: password_files.to_vec(), passwords: OnceLock::new() }
    }

    /// The caller adds the location to a failure.
    pub fn decrypt(&self, text: &str) -> Result<Vec<u8>, Box<Finding>> {
        let damaged = || failure("the ansible-vault text is damaged", "Restore it, or encrypt it again.");
        let envelope = Envelope::parse(text).ok_or_else(damaged)?;
        let passwords = self.passwords.get_or_init(|| self.files.iter().map(|file| password(file)).collect());
        let passwords = passwords.as_ref().map_err(Clone::clone)?;
        if passwords.is_empty() {
            let fix = "Give its password with --vault-password-file.";
            return Err(failure("this is encrypted with ansible-vault", fix));
        }
        let wrong = || failure("no password given opens this ansible-vault text", "Check --vault-password-file.");
        passwords.iter().find_map(|password| envelope.open(password)).ok_or_else(wrong)
    }
}

/// As for Ansible, an executable file is a program that prints the password.
fn password(file: &Path) -> Result<Vec<u8>, Box<Finding>> {
    let file = absolute(file, Path::new(""));
    let is_program = file.metadata().is_ok_and(|about| about.is_file() && about.permissions().mode() & 0o111 != 0);
    if !is_program {
        let bytes = read_bytes(&file)?;
        return Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii().to_vec());
    }
    let fix = "If the file holds the password itself, make it not executable: chmod 600.";
    let failed = |why: io::Error| failure(format!("the vault password program {} failed: {why}", file.display()), fix);
    Ok(printed_by(&file).map_err(failed)?.trim_ascii().to_vec())
}

fn printed_by(program: &Path) -> io::Result<Vec<u8>> {
    let mut child = Command::new(program).stdout(Stdio::piped()).spawn()?;
    let mut printed = Vec::new();
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MOST_BYTES + 1).read_to_end(&mut printed)?;
    }
    let is_endless = printed.len() as u64 > MOST_BYTES;
    if is_endless {
        child.kill()?;
    }
    match child.wait()? {
        _ if is_endless => Err(io::Error::other(format!("it printed more than {} MiB", MOST_BYTES >> 20))),
        status if status.success() => Ok(printed),
        status => Err(io::Error::other(status.to_string())),
    }
}

struct Envelope {
    salt: Vec<u8>,
    signature: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Envelope {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.trim_start().strip_prefix(HEADER)?.split_whitespace();
        words.next()?.split(';').nth(1).filter(|cipher| *cipher == "AES256")?;
        let body = hex::decode(words.collect::<String>()).ok()?;
        let mut parts = body.split(|byte| *byte == b'\n').map(|part| hex::decode(part).ok());
        Some(Self { salt: parts.next()??, signature: parts.next()??, ciphertext: parts.next()?? })
    }

    fn open(&self, password: &[u8]) -> Option<Vec<u8>> {
        let mut keys = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, &self.salt, password, &mut keys);
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, &keys[32..64]), &self.ciphertext, &self.signature).ok()?;
        let key = DecryptingKey::ctr(UnboundCipherKey::new(&AES_256, &keys[..32]).ok()?).ok()?;
        let mut text = self.ciphertext.clone();
        key.decrypt(&mut text, DecryptionContext::Iv128(keys[64..].try_into().ok()?)).ok()?;
        let padding = usize::from(*text.last()?);
        text.truncate(text.len().checked_sub(padding)?);
        Some(text)
    }
}
