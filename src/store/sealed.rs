//! Decrypts a backup of format 1: PBKDF2-HMAC-SHA256 of a passphrase, then AES-256-GCM in chunks.
//!
//! After the magic line and a 16-byte salt come chunks of 1 MiB, each with its tag. The nonce counts
//! the chunks. The last one is shorter than the others and marked in its nonce, so a cut is noticed.

use std::io::{Read, Write};
use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::pbkdf2;

use crate::secret::Secret;

pub(super) const MAGIC: &[u8] = b"installer-sealed ";
const VERSION: &[u8] = b"1\n";
const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();
const CHUNK: usize = 1 << 20;

fn key(passphrase: &Secret, salt: &[u8]) -> Result<LessSafeKey> {
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, salt, passphrase.expose().as_bytes(), &mut key);
    Ok(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &key)?))
}

pub(super) fn open(input: &mut impl Read, output: &mut impl Write, passphrase: &Secret) -> Result<()> {
    let mut header = [0; MAGIC.len() + VERSION.len() + 16];
    input.read_exact(&mut header).context("it ends early")?;
    let (version, salt) = header[MAGIC.len()..].split_at(VERSION.len());
    ensure!(version == VERSION, "it is damaged");
    let (key, size) = (key(passphrase, salt)?, CHUNK + AES_256_GCM.tag_len());
    for index in 0u64.. {
        let mut chunk = Vec::new();
        let last = input.by_ref().take(size as u64).read_to_end(&mut chunk)? < size;
        let mut nonce = [u8::from(last); 12];
        nonce[4..].copy_from_slice(&index.to_be_bytes());
        let plain = key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut chunk).ok();
        output.write_all(plain.context("the passphrase is wrong, or the file is damaged")?)?;
        if last {
            break;
        }
    }
    Ok(())
}
