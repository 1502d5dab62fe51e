//! Renders a variable for one host, when a setting needs it and within fixed limits.

pub mod library;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use minijinja::value::{Enumerator, Object, Value, ValueKind};
use minijinja::{Environment, ErrorKind};
use regex::Regex;

use super::data::Data;
use super::limits;
use super::model::{ALL, Inventory, Variable};
use super::vault::Vault;
use crate::finding::{Finding, Id};
use crate::inventory::draft::excerpt;
use crate::sync::lock;

/// What reading and compiling one template counts for.
const STEPS_TO_START: u64 = 20;

/// Tags through which a value can be made to grow without many steps.
static BINDING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{%[-+]?\s*(set|with|macro)").expect("the pattern is valid"));

type Rendered = Result<Data, Box<Finding>>;

pub struct Renderer {
    pub inventory: Inventory,
    vault: Vault,
    environment: Environment<'static>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The variables being rendered, outermost first.
    stack: Vec<(usize, String)>,
    done: HashMap<(usize, String), Rendered>,
    /// Each costs ten thousand rounds of key derivation, and is the same for every host.
    decrypted: HashMap<Arc<str>, Rendered>,
    members: HashMap<String, Value>,
    /// Why a reference failed. Jinja itself sees only an undefined value.
    failure: Option<Box<Finding>>,
    missing: Option<String>,
    referenced: HashSet<String>,
    steps: u64,
    limit: Option<Box<Finding>>,
}

impl Renderer {
    pub fn new(inventory: Inventory, vault: Vault) -> Arc<Self> {
        let environment = library::environment(inventory.directory.clone());
        Arc::new(Self { inventory, vault, environment, progress: Mutex::default() })
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Whether a rendered value has used this variable.
    pub fn is_referenced(&self, name: &str) -> bool {
        self.progress().referenced.contains(name)
    }

    pub fn render(self: &Arc<Self>, host: usize, name: &str, variable: &Variable) -> Rendered {
        if is_literal(&variable.value) {
            return Ok(variable.value.clone());
        }
        let key = (host, name.to_owned());
        let at = || (*variable.at).clone();
        {
            let mut progress = self.progress();
            if let Some(done) = progress.done.get(&key).cloned().or_else(|| progress.limit.clone().map(Err)) {
                return done;
            }
            if progress.stack.contains(&key) {
                let finding = Finding::error(Id::InventoryJinja, format!("`{}` refers to itself", excerpt(name)));
                return Err(finding.at(at()).fix("Give one of the variables in the circle a plain value.").into());
            }
            if progress.stack.len() >= limits::JINJA_DEPTH {
                return Err(limits::exceeded(format!("references go more than {} deep", limits::JINJA_DEPTH), at()));
            }
            progress.stack.push(key.clone());
        }
        let within_size = |data: Data| if data.weight() > limits::JINJA_BYTES { Err(too_large()) } else { Ok(data) };
        let result = self.data(host, &variable.value).and_then(within_size).map_err(|mut finding| {
            if finding.location.is_none() {
                finding.message = format!("`{}`: {}", excerpt(name), finding.message);
                finding.location = Some(at());
            }
            finding
        });
        let mut progress = self.progress();
        progress.stack.pop();
        progress.limit = result.as_ref().err().filter(|finding| finding.id == Id::InventoryLimit).cloned();
        progress.done.insert(key, result.clone());
        result
    }

    fn data(self: &Arc<Self>, host: usize, data: &Data) -> Rendered {
        match data {
            Data::Text(text) if !is_literal(data) => self.template(host, text),
            Data::Vault(text) => {
                let decrypt = || Ok(Data::text(String::from_utf8_lossy(&self.vault.decrypt(text)?)));
                self.progress().decrypted.entry(text.clone()).or_insert_with(decrypt).clone()
            }
            Data::Unsafe(text) => Ok(Data::Text(text.clone())),
            Data::List(items) => {
                items.iter().map(|item| self.data(host, item)).collect::<Result<_, _>>().map(Data::List)
            }
            Data::Map(map) => {
                let pairs = map.iter().map(|(key, entry)| Ok((key.clone(), self.data(host, &entry.value)?)));
                pairs.collect::<Result<Vec<_>, _>>().map(Data::map)
            }
            _ => Ok(data.clone()),
        }
    }

    /// A value that is one expression keeps that expression's type.
    fn template(self: &Arc<Self>, host: usize, text: &str) -> Rendered {
        let bindings: Vec<_> = BINDING.find_iter(text).collect();
        if bindings.len() > limits::JINJA_ASSIGNMENTS || bindings.iter().any(|tag| tag.as_str().ends_with("macro")) {
            let what = format!("it has a macro, or more than {} assignments", limits::JINJA_ASSIGNMENTS);
            return Err(limits::exceeded(what, None));
        }
        let code = text.strip_prefix("{{").and_then(|text| text.strip_suffix("}}")).filter(|code| !code.contains("{{"));
        let source = code.map_or(text.to_owned(), |code| format!("{{% set result_ = ({}) %}}", code.trim_matches('-')));
        let mut output = Bounded(Vec::new());
        let outer_failure = self.progress().failure.take();
        let result = self.environment.template_from_str(&source).and_then(|template| {
            let captured = template.render_captured_to(self.view(Subject::Host(host)), &mut output)?;
            self.progress().steps += STEPS_TO_START + captured.state().fuel_levels().map_or(0, |(used, _)| used);
            Ok(code.map(|_| captured.state().lookup("result_").unwrap_or_default()))
        });
        let failure = std::mem::replace(&mut self.progress().failure, outer_failure);
        let too_much_work = || limits::exceeded("its Jinja takes too many steps".to_owned(), None);
        if self.progress().steps > limits::JINJA_STEPS {
            return Err(too_much_work());
        }
        match (result, failure) {
            (_, Some(failure)) => Err(failure),
            (Ok(None), _) => Ok(Data::text(String::from_utf8_lossy(&output.0))),
            (Ok(Some(value)), _) => self.to_data(&value, 0, &mut 0),
            (Err(error), _) => Err(match error.kind() {
                ErrorKind::UndefinedError => self.undefined(),
                ErrorKind::OutOfFuel => too_much_work(),
                ErrorKind::WriteFailure => too_large(),
                kind => {
                    let message = format!("its Jinja fails: {}", error.detail().map_or(kind.to_string(), excerpt));
                    let fix = "Write the value out, here or with -e. `installer explain ansible` lists the Jinja that is supported.";
                    Finding::error(Id::InventoryJinja, message).fix(fix).into()
                }
            }),
        }
    }

    fn undefined(&self) -> Box<Finding> {
        let name = self.progress().missing.take();
        let fix = match &name {
            Some(name) if name.starts_with("ansible_") => "Facts are not gathered for Jinja. Write the value out.",
            _ => "Define it in the inventory, in group_vars or with -e.",
        };
        let what = name.map_or("an item or key".to_owned(), |name| format!("`{}`", excerpt(&name)));
        Finding::error(Id::InventoryUndefined, format!("it refers to {what}, which is not defined")).fix(fix).into()
    }

    fn to_data(&self, value: &Value, depth: usize, weight: &mut usize) -> Rendered {
        *weight += 8 + value.as_str().map_or(0, str::len);
        if depth > limits::NESTING || *weight > limits::JINJA_BYTES {
            return Err(too_large());
        }
        let items = || value.try_iter().into_iter().flatten();
        let mut inner = |item: &Value| self.to_data(item, depth + 1, weight);
        Ok(match value.kind() {
            ValueKind::Undefined => return Err(self.undefined()),
            ValueKind::None => Data::Null,
            ValueKind::Bool => Data::Bool(value.is_true()),
            ValueKind::Seq | ValueKind::Iterable => {
                Data::List(items().map(|item| inner(&item)).collect::<Result<_, _>>()?)
            }
            ValueKind::Map => {
                let pairs = items().map(|key| Ok((key.to_string(), inner(&value.get_item(&key).unwrap_or_default())?)));
                Data::map(pairs.collect::<Result<Vec<_>, Box<Finding>>>()?)
            }
            _ => value.as_i64().filter(|_| value.is_integer()).map_or_else(|| Data::text(value.to_string()), Data::Int),
        })
    }

    fn view(self: &Arc<Self>, subject: Subject) -> Value {
        Value::from_object(View { renderer: self.clone(), subject })
    }

    fn members(&self, group: &str) -> Option<Value> {
        let inventory = &self.inventory;
        inventory.groups.get(group)?;
        let names = || inventory.members(group).into_iter().map(|host| inventory.host_name(host)).collect();
        Some(self.progress().members.entry(group.to_owned()).or_insert_with(names).clone())
    }

    fn reference(self: &Arc<Self>, host: usize, name: &str) -> Option<Value> {
        let inventory = &self.inventory;
        let host_name = inventory.host_name(host);
        Some(match name {
            "inventory_hostname" => host_name.into(),
            "inventory_hostname_short" => host_name.split('.').next().into(),
            "inventory_dir" => inventory.directory.to_string_lossy().into(),
            "groups" => self.view(Subject::Groups),
            "hostvars" => self.view(Subject::Hosts),
            "group_names" => {
                let groups = inventory.hosts[host].groups.iter().filter(|group| **group != ALL);
                let names: BTreeSet<&str> = groups.map(|group| inventory.group_name(*group)).collect();
                names.into_iter().collect()
            }
            "lookup" => return None,
            _ => match inventory.variable(host, name) {
                Some(variable) => return self.referenced_variable(host, name, variable),
                None if name == "ansible_host" => host_name.into(),
                None => {
                    self.progress().missing = Some(name.to_owned());
                    return None;
                }
            },
        })
    }

    fn referenced_variable(self: &Arc<Self>, host: usize, name: &str, variable: &Variable) -> Option<Value> {
        let result = self.render(host, name, variable);
        let mut progress = self.progress();
        progress.referenced.insert(name.to_owned());
        match result {
            Ok(data) => {
                progress.steps += data.weight() as u64 / 64;
                return Some(to_value(&data));
            }
            // `default` may still catch it. The message holds the name that is really missing.
            Err(finding) if finding.id == Id::InventoryUndefined => {
                progress.missing = finding.message.rsplit('`').nth(1).map(Into::into)
            }
            Err(finding) => drop(progress.failure.get_or_insert(finding)),
        }
        None
    }
}

/// A float whose spelling would be lost goes in as text, so that `v{{ 3.10 }}` is not `v3.1`.
fn to_value(data: &Data) -> Value {
    match data {
        Data::Null => ().into(),
        Data::Bool(flag) => (*flag).into(),
        Data::Int(number) => (*number).into(),
        Data::Float(number, spelling) if format!("{number:?}") == **spelling => (*number).into(),
        Data::Float(_, text) | Data::Text(text) | Data::Unsafe(text) | Data::Vault(text) => text.into(),
        Data::List(items) => items.iter().map(to_value).collect(),
        Data::Map(map) => Value::from_pairs(map.iter().map(|(key, entry)| (key, to_value(&entry.value)))),
    }
}

#[derive(Debug)]
enum Subject {
    Host(usize),
    Hosts,
    Groups,
}

/// A host's variables, `hostvars` or `groups`: a dictionary whose values are worked out when Jinja asks for them.
struct View {
    renderer: Arc<Renderer>,
    subject: Subject,
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.subject.fmt(f)
    }
}

impl Object for View {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let (renderer, key) = (&self.renderer, key.as_str()?);
        match self.subject {
            Subject::Host(host) => renderer.reference(host, key),
            Subject::Hosts => Some(renderer.view(Subject::Host(renderer.inventory.hosts.get_index_of(key)?))),
            Subject::Groups => renderer.members(key),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let inventory = &self.renderer.inventory;
        match self.subject {
            Subject::Host(_) => Enumerator::NonEnumerable,
            Subject::Hosts => Enumerator::Values(inventory.hosts.keys().map(Value::from).collect()),
            Subject::Groups => Enumerator::Values(inventory.groups.keys().map(Value::from).collect()),
        }
    }
}

fn is_literal(data: &Data) -> bool {
    match data {
        Data::Text(text) => !["{{", "{%", "{#"].iter().any(|opening| text.contains(opening)),
        Data::Unsafe(_) | Data::Vault(_) => false,
        Data::List(items) => items.iter().all(is_literal),
        Data::Map(map) => map.values().all(|entry| is_literal(&entry.value)),
        _ => true,
    }
}

fn too_large() -> Box<Finding> {
    limits::exceeded(format!("its Jinja gives more than {} KiB", limits::JINJA_BYTES >> 10), None)
}

struct Bounded(Vec<u8>);

impl std::io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > limits::JINJA_BYTES {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
