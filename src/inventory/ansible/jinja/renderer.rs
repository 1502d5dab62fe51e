//! What is known while an inventory's templates are rendered.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use minijinja::Environment;
use minijinja::value::Value;

use crate::finding::{Finding, Id};
use crate::inventory::ansible::data::Data;
use crate::inventory::ansible::model::Inventory;
use crate::inventory::ansible::vault::Vault;

pub(super) const UNDEFINED: Id = Id::InventoryUndefined;

pub(super) type Rendered = Result<Data, Box<Finding>>;

pub struct Renderer {
    pub inventory: Inventory,
    pub(super) vault: Vault,
    pub(super) environment: Environment<'static>,
    pub(super) progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// The variables being rendered, outermost first.
    pub stack: Vec<(usize, String)>,
    pub done: HashMap<(usize, String), Rendered>,
    /// Each costs ten thousand rounds of key derivation, and is the same for every host.
    pub decrypted: HashMap<Arc<str>, Rendered>,
    pub members: HashMap<String, Value>,
    /// Why a reference failed. Jinja itself sees only an undefined value.
    pub failure: Option<Box<Finding>>,
    pub missing: Option<String>,
    pub referenced: HashSet<String>,
    pub steps: u64,
    pub limit: Option<Box<Finding>>,
}
