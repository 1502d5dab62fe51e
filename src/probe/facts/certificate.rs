//! The public facts of a certificate file.

use serde::{Deserialize, Serialize};

use crate::digest::sha256_hex;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Certificate {
    /// The SHA-256 of the file. That of the first `ca.crt` is the cluster's id.
    pub file_sha256: String,
    /// The SHA-256 of the DER form, as a TLS peer sees it. It is empty where the file holds no certificate.
    pub fingerprint: String,
    pub subject: String,
    pub issuer: String,
    /// Seconds since 1970.
    pub not_after: i64,
}

impl Certificate {
    pub fn parse(text: &str) -> Self {
        let der = x509_parser::pem::parse_x509_pem(text.as_bytes()).map(|(_, pem)| pem.contents).unwrap_or_default();
        Self { file_sha256: sha256_hex(text), ..Self::from_der(&der) }
    }

    pub fn from_der(der: &[u8]) -> Self {
        let Ok((_, certificate)) = x509_parser::parse_x509_certificate(der) else { return Self::default() };
        Self {
            file_sha256: String::new(),
            fingerprint: sha256_hex(der),
            subject: certificate.subject().to_string(),
            issuer: certificate.issuer().to_string(),
            not_after: certificate.validity().not_after.timestamp(),
        }
    }

    pub fn is_readable(&self) -> bool {
        !self.fingerprint.is_empty()
    }
}
