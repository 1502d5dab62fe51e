//! Reads Ansible inventories as Ansible does, and translates those of openshift-ansible and kubespray.

mod builder;
mod data;
mod ini;
mod jinja;
mod limits;
mod listing;
mod literal;
mod masking;
mod model;
mod pattern;
mod sources;
#[cfg(test)]
mod tests;
mod translate;
mod tree;
mod vault;
mod yaml;
mod yaml_scalar;

use serde_json::Value;

use super::Source;
use super::draft::{Draft, tidy};
use super::file::TextFile;
use crate::finding::{BadInput, Finding, Location};

pub use masking::mask_url_passwords;
#[cfg(test)]
pub use translate::reference;
pub use translate::{Account, Concern, Loss, Status, VariableUse};

/// `file` is the inventory's text, unless the inventory is a directory.
pub fn translate(source: &Source, file: Option<TextFile>) -> Result<(Draft, Account), BadInput> {
    let vault = vault::Vault::new(&source.vault_password_file);
    let (inventory, warnings) = sources::read(source, file, &vault, translate::add_implied_groups)?;
    let mut draft = Draft::new(Location { file: source.inventory.display().to_string(), line: 0 });
    draft.problems.findings = warnings;
    translate::run(&jinja::Renderer::new(inventory, vault), draft)
}

pub fn list(source: &Source, file: Option<TextFile>, show_secrets: bool) -> Result<(Value, Vec<Finding>), BadInput> {
    let vault = vault::Vault::new(&source.vault_password_file);
    let (inventory, warnings) = sources::read(source, file, &vault, |_| ())?;
    Ok((listing::list(&inventory, show_secrets)?, tidy(warnings)))
}
