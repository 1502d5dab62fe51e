//! Reads the user's inventory, TOML or Ansible, into a validated [`Cluster`].
//!
//! Every reader gives a [`Draft`]: the settings as JSON, and where each was written. The draft is
//! held against the schema of [`Cluster`], deserialised and validated, and all mistakes are reported together.

mod ansible;
mod components;
mod convert;
mod draft;
mod file;
mod listing;
#[cfg(test)]
mod manual_tests;
mod paths;
pub mod schema;
mod secrets;
mod shape;
mod source;
pub mod starter;
pub mod summary;
#[cfg(test)]
mod tests;
mod toml_reader;
mod validate;

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::cluster::Cluster;
use crate::finding::{BadInput, Finding, Id};
use crate::secret::Secret;
use draft::Draft;
use file::TextFile;
use source::SETTINGS_VARIABLE;

pub use ansible::{Account, Concern, Loss, Status, VariableUse};
pub use components::fit_their_version;
#[cfg(test)]
pub(crate) use components::tests::misnamed_or_mistyped;
pub use source::Source;

pub struct Loaded {
    /// Valid, with absolute paths and a full Kubernetes version.
    pub cluster: Cluster,
    /// Warnings and information.
    pub findings: Vec<Finding>,
    /// Ignored settings that bear on security or data. `apply` needs consent for these.
    pub needs_consent: Vec<Finding>,
    /// The same with their causes, by which consent is remembered. `None` for a TOML inventory.
    pub losses: Option<Vec<Loss>>,
}

/// An inventory after reading, whether or not it is valid.
pub struct Examined {
    /// What became of an Ansible inventory's variables.
    pub account: Option<Account>,
    pub result: Result<Loaded, BadInput>,
    /// The settings as they were given, with their secrets.
    settings: Map<String, Value>,
}

pub fn load(source: &Source) -> Result<Loaded, BadInput> {
    examine(source)?.result
}

/// Fails only where the files cannot be read at all.
pub fn examine(source: &Source) -> Result<Examined, BadInput> {
    let (mut draft, mut account) = match open(source)? {
        Some(file) if toml_reader::is_toml(&file) => (read_toml(source, &file)?, None),
        file => ansible::translate(source, file).map(|(draft, account)| (draft, Some(account)))?,
    };
    // `--settings` adds to the environment's file, which in a lab holds what its hosts need.
    let standing = std::env::var_os(SETTINGS_VARIABLE).map(PathBuf::from).filter(|path| !path.as_os_str().is_empty());
    let standing = standing.filter(|path| !source.settings.is_empty() && !source.settings.contains(path));
    for settings in standing.iter().chain(&source.settings) {
        toml_reader::lay_over(&mut draft, &TextFile::read(settings)?)?;
    }
    shape::check_format_version(&draft)?;
    let mut cluster = shape::conform(&mut draft)?;
    let Draft { settings, mut problems, may_add_balancer, .. } = draft;
    if cluster.name.is_empty() {
        cluster.name = paths::cluster_name(&source.inventory);
    }
    if may_add_balancer {
        validate::add_balancers(&mut cluster);
    }
    paths::resolve(&mut cluster, source.bundle.as_deref());
    validate::run(&mut cluster, &mut problems);
    components::check(&mut cluster, &mut problems);
    account.iter_mut().for_each(|account| account.compare_with(&cluster));
    let result = problems.into_result().map(|mut findings| {
        findings.extend(account.iter().flat_map(|account| account.remarks(&cluster)));
        let losses = account.as_ref().map(Account::needs_consent);
        Loaded { cluster, findings, needs_consent: losses.iter().flatten().map(Loss::finding).collect(), losses }
    });
    Ok(Examined { account, result, settings })
}

/// The JSON of `ansible-inventory --list`, and warnings. An Ansible inventory need not describe a cluster for this.
pub fn list(source: &Source, show_secrets: bool) -> Result<(Value, Vec<Finding>), BadInput> {
    match open(source)? {
        Some(file) if toml_reader::is_toml(&file) => {
            load(source).map(|loaded| (listing::listing(&loaded.cluster, show_secrets), loaded.findings))
        }
        file => ansible::list(source, file, show_secrets),
    }
}

/// The same cluster as commented TOML, and warnings.
pub fn convert(source: &Source, show_secrets: bool) -> Result<(String, Vec<Finding>), BadInput> {
    let Examined { account, result, settings } = examine(source)?;
    let Loaded { cluster, mut findings, needs_consent, .. } = result?;
    let text = convert::to_toml(&cluster, account.as_ref(), show_secrets.then_some(&settings));
    findings.extend(needs_consent);
    if !show_secrets && text.contains(Secret::MASK) {
        let message = format!("passwords are written as `{}`", Secret::MASK);
        findings.push(Finding::warning(Id::InventoryMaskedSecret, message));
    }
    Ok((text, findings))
}

/// `None` for a directory of Ansible inventories.
fn open(source: &Source) -> Result<Option<TextFile>, BadInput> {
    if source.inventory.is_dir() {
        return Ok(None);
    }
    let file = TextFile::read(&source.inventory)?;
    if file.text.trim_start().starts_with("```") {
        let finding = Finding::error(Id::InventorySyntax, "the file starts with a Markdown code fence").at(file.at(1));
        return Err(finding.fix("Remove the lines of backticks.").into());
    }
    Ok(Some(file))
}

fn read_toml(source: &Source, file: &TextFile) -> Result<Draft, BadInput> {
    let mut draft = Draft::new(file.at(0));
    toml_reader::lay_over(&mut draft, file)?;
    if !source.extra_vars.is_empty() {
        let finding = Finding::error(Id::InventoryUsage, "-e sets Ansible variables, and this inventory is TOML");
        draft.problems.add("", finding.fix("Use --settings FILE."));
    }
    Ok(draft)
}
