//! The optional parts of the cluster: users' roles, NFS volumes and the hosted add-ons.

pub(super) mod access;
pub(super) mod hosted;
pub(super) mod registry;
mod secrets;
mod tls_secret;
pub(super) mod volumes;

pub use tls_secret::TlsSecret;

/// The part under which the NFS volumes are recorded.
pub(super) const VOLUMES: &str = "volumes";
