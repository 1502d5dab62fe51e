//! The names and types of each release's settings, read from `tables/`.

use std::collections::BTreeMap;
use std::sync::Mutex;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde_json::Value;

use super::component::Component;
use super::scalar::Scalar;
use crate::cluster::versions::Minor;
use crate::cluster::{Release, Releases};
use crate::sync::lock;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/inventory/components/tables");

pub type Fields = BTreeMap<String, Type>;

#[derive(Debug)]
pub enum Type {
    Fields(Fields),
    List(Box<Type>),
    /// A table with keys of the user's choosing.
    Map(Box<Type>),
    FeatureGates,
    /// The component takes it and does nothing with it.
    Ignored,
    Scalar(Scalar),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Gate {
    #[serde(rename = "on")]
    On,
    #[serde(rename = "off")]
    Off,
    #[serde(rename = "always on")]
    AlwaysOn,
    #[serde(rename = "always off")]
    AlwaysOff,
}

pub struct Table {
    pub minor: Minor,
    pub etcd: Minor,
    pub gates: BTreeMap<String, Gate>,
    components: BTreeMap<Component, Fields>,
}

impl Table {
    /// Every built-in release's, oldest first.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        Releases::built_in().kubernetes.values().map(Self::nearest)
    }

    /// The release's own, or else the closest that there is. Each is read when it is first needed.
    pub fn nearest(release: &Release) -> &'static Self {
        static READ: Mutex<BTreeMap<(Minor, Minor), &Table>> = Mutex::new(BTreeMap::new());
        let (minor, etcd) = (nearest("kubernetes-", release.minor()), nearest("etcd-", Minor::of(&release.etcd)));
        lock(&READ).entry((minor, etcd)).or_insert_with(|| Box::leak(Self::read(minor, etcd).into()))
    }

    pub fn fields(&self, component: Component) -> &Fields {
        &self.components[&component]
    }

    /// The files are part of the program, and a test reads every one.
    fn read(minor: Minor, etcd: Minor) -> Self {
        let (mut all, narrower) = (file(&format!("kubernetes-{minor}")), file("narrower"));
        all["etcd"] = file(&format!("etcd-{etcd}"))["etcd"].take();
        let reader = Reader { sets: &all["sets"], named: &narrower["types"] };
        let component = |component: Component| {
            let mut written = all[component.program()].clone();
            if component.takes_flags() && component != Component::Etcd {
                narrow(&mut written, &narrower["flags"]);
            }
            narrow(&mut written, &narrower[component.program()]);
            (component, reader.fields(&written))
        };
        let gates = Deserialize::deserialize(&all["feature-gates"]).expect("each feature gate has a known state");
        Self { minor, etcd, gates, components: Component::ALL.map(component).into() }
    }
}

fn nearest(prefix: &str, wanted: Minor) -> Minor {
    let minors = FILES.files().filter_map(|file| file.path().file_stem()?.to_str()?.strip_prefix(prefix)?.parse().ok());
    let distance = |minor: &Minor| (minor.0.abs_diff(wanted.0), minor.1.abs_diff(wanted.1));
    minors.min_by_key(distance).expect("there is a table")
}

fn file(name: &str) -> Value {
    let text = FILES.get_file(format!("{name}.toml")).and_then(|file| file.contents_utf8());
    toml::from_str(text.unwrap_or_else(|| panic!("tables/{name}.toml is missing"))).expect("a table is TOML")
}

fn narrow(written: &mut Value, narrower: &Value) {
    for (name, narrower) in narrower.as_object().into_iter().flatten() {
        match written.get_mut(name) {
            Some(written) if written.is_object() => narrow(written, narrower),
            Some(written) if *written != "ignored" => *written = narrower.clone(),
            _ => {}
        }
    }
}

struct Reader<'a> {
    /// The words that `@name` stands for.
    sets: &'a Value,
    named: &'a Value,
}

impl Reader<'_> {
    fn fields(&self, written: &Value) -> Fields {
        let fields = written.as_object().expect("a table of names and types");
        fields.iter().map(|(name, written)| (name.clone(), self.of(written))).collect()
    }

    fn of(&self, written: &Value) -> Type {
        match written {
            Value::String(words) => self.parse(words),
            Value::Array(item) => Type::List(self.of(&item[0]).into()),
            _ => Type::Fields(self.fields(written)),
        }
    }

    fn parse(&self, words: &str) -> Type {
        match (words, words.split_once(" of ")) {
            ("feature-gates", _) => Type::FeatureGates,
            ("ignored", _) => Type::Ignored,
            (_, Some(("list", item))) => Type::List(self.parse(item).into()),
            (_, Some(("map", entry))) => Type::Map(self.parse(entry).into()),
            _ if self.named[words].is_object() => self.of(&self.named[words]),
            _ => Type::Scalar(Scalar::parse(&self.expand(words)).unwrap_or_else(|| panic!("`{words}` is no type"))),
        }
    }

    fn expand(&self, words: &str) -> String {
        let expand = |word: &str| match word.split_once('@') {
            Some((prefix, set)) => {
                let names = self.sets[set].as_str().unwrap_or_else(|| panic!("`{set}` is no set"));
                names.split_whitespace().map(|name| format!("{prefix}{name}")).collect()
            }
            None => vec![word.to_owned()],
        };
        words.split(' ').flat_map(expand).collect::<Vec<_>>().join(" ")
    }
}
