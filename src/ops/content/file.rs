//! A file as a host is to have it.

use serde_json::Value;

use crate::cluster::paths::PKI_DIR;

/// The first line of a file in which `#` starts a comment.
pub const HEADER: &str = "# Written by installer. Changes are overwritten.\n";

/// For TLS 1.2. Go's default has CBC suites too.
pub(super) const CIPHER_SUITES: [&str; 4] = [
    "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384",
    "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
    "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
];

#[derive(Clone)]
pub struct File {
    pub path: String,
    pub text: String,
    pub mode: u32,
    /// It holds no secret, whatever its mode.
    pub is_plain: bool,
    /// Why it is written anew, where a diff cannot say.
    pub reason: Option<String>,
}

impl File {
    pub fn public(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { path: path.into(), text: text.into(), mode: 0o644, is_plain: false, reason: None }
    }

    pub fn secret(path: impl Into<String>, text: impl Into<String>) -> Self {
        Self { mode: 0o600, ..Self::public(path, text) }
    }

    pub(super) fn json(path: &str, value: &Value) -> Self {
        Self::public(path, format!("{value:#}\n"))
    }

    /// As the CIS benchmark wants a component's configuration.
    pub(super) fn for_root_alone(self) -> Self {
        Self { mode: 0o600, is_plain: true, ..self }
    }

    pub fn parts(&self) -> (&str, &str, u32) {
        (&self.path, &self.text, self.mode)
    }

    pub fn is_secret(&self) -> bool {
        self.mode & 0o004 == 0 && !self.is_plain
    }
}

pub(super) fn pki_path(name: &str) -> String {
    format!("{PKI_DIR}/{name}")
}

/// The first certificate of `ca.crt`. The controller manager signs with no file that has two, as during a rotation.
pub(super) const SIGNING_CA: &str = "/etc/kubernetes/pki/signing-ca.pem";
