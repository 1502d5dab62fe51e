//! Installs a highly available Kubernetes cluster over SSH, from an inventory.
//!
//! `docs/architecture.md` explains the layers. Imports point one way, from `cli` down to `finding`.

pub mod artifacts;
pub mod checks;
pub mod cli;
pub mod cluster;
pub mod diagnose;
pub mod digest;
pub mod engine;
pub mod event;
pub mod finding;
pub mod gather;
pub mod host;
pub mod installed;
pub mod inventory;
pub mod kube;
pub mod lab;
pub mod ops;
pub mod pki;
pub mod plan;
pub mod playbook;
pub mod probe;
pub mod remote;
pub mod secret;
pub mod store;
mod sync;
pub mod template;
pub mod text;
pub mod ui;
