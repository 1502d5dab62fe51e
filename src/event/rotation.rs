//! What `installer rotate` replaces, and the stages that it goes through.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Key {
    /// The Kubernetes, etcd and front-proxy CAs, and every certificate
    Ca,
    /// The key that signs service-account tokens
    ServiceAccount,
    /// The key that encrypts Secrets in etcd
    Encryption,
}

/// A host in one stage works with those in the stage before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Both keys are accepted, and the old one is used
    Trust,
    /// Both keys are accepted, and the new one is used
    Reissue,
    /// The old key is refused
    #[value(skip)]
    Retire,
}

impl Key {
    /// As the command line has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ca => "ca",
            Self::ServiceAccount => "service-account",
            Self::Encryption => "encryption",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Ca => "CAs",
            Self::ServiceAccount => "service-account key",
            Self::Encryption => "encryption key",
        }
    }
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Trust => "trust",
            Self::Reissue => "reissue",
            Self::Retire => "retire",
        }
    }
}
