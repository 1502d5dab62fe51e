//! Playbooks: TOML files that say what is done, where, and in what order.

mod files;
mod op;
mod proof;

use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use toml::Spanned;

use crate::finding::{BadInput, Finding, Id, Location};

pub use files::*;
pub use op::*;
pub use proof::Proof;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/playbooks");

/// One phase.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Playbook {
    pub id: String,
    pub title: String,
    /// Its place in listings and for `--from`. Only `needs` decides when a step runs.
    pub order: u32,
    /// The command that it belongs to. Without one it is part of the install.
    pub only: Option<String>,
    /// With `only`: the install's steps or phases that the command runs too. `*` is all of them.
    #[serde(default)]
    pub with: Vec<String>,
    #[serde(rename = "step")]
    pub steps: Vec<StepSpec>,
    #[serde(skip)]
    pub is_built_in: bool,
    #[serde(skip)]
    file: String,
    #[serde(skip)]
    text: String,
}

/// Other steps are named `name` within the phase and `phase/name` outside it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepSpec {
    pub name: Spanned<String>,
    pub on: Scope,
    /// A condition that the inventory decides, or an add-on that it has.
    pub when: Option<Spanned<String>>,
    /// Steps that must be done on this host, or for the whole cluster.
    #[serde(default)]
    pub needs: Vec<Spanned<String>>,
    /// Steps that must be done on every host that has them.
    #[serde(default)]
    pub needs_all: Vec<Spanned<String>>,
    /// Steps that must be done on at least one host.
    #[serde(default)]
    pub needs_any: Vec<Spanned<String>>,
    /// Steps that must have ended everywhere, well or badly.
    #[serde(default)]
    pub after: Vec<Spanned<String>>,
    /// Steps of the install that wait for this one, as with their `needs`. So an operation's order is all in its file.
    #[serde(default)]
    pub before: Vec<Spanned<String>>,
    /// The same, as with their `needs_all`.
    #[serde(default)]
    pub before_all: Vec<Spanned<String>>,
    /// Hosts take turns at interrupting what this step runs, and only while the others are healthy.
    #[serde(default)]
    pub roll: bool,
    /// With `roll`: once the first host is through, a quarter of them go at a time, and a sick one holds up no other.
    #[serde(default)]
    pub widens: bool,
    /// It needs every other step of the run.
    #[serde(default)]
    pub last: bool,
    /// Workers go in batches, after the other hosts have gone singly. Each waits for the named step in the batch before.
    pub batched_with: Option<Spanned<String>>,
    pub op: OpSpec,
}

/// Where a step runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    All,
    Masters,
    /// Every host but the masters.
    NonMasters,
    Etcd,
    /// The masters and the etcd members.
    ControlPlane,
    Balancers,
    Nodes,
    Infra,
    /// The infra nodes, or all nodes where there is none.
    AddOnNodes,
    /// The nodes whose pods may mount NFS volumes.
    NfsClients,
    /// The host that exports volumes.
    Nfs,
    /// The hosts that have rules for etcd's or NFS's ports.
    PortFilters,
    /// Once.
    Cluster,
    /// Once for each service in the catalog, other than the pod network.
    Services,
    /// Once for each service that is the pod network.
    NetworkServices,
}

impl Playbook {
    pub fn parse(file: &str, text: &str) -> Result<Self, Finding> {
        match toml::from_str::<Self>(text) {
            Ok(playbook) => Ok(Self { file: file.to_owned(), text: text.to_owned(), ..playbook }),
            Err(error) => Err(invalid(error.message())
                .at(Location::of_offset(file, text, error.span().map_or(0, |span| span.start)))
                .fix("`installer explain playbooks` lists the keys and their values.")),
        }
    }

    pub fn location_of(&self, name: &Spanned<String>) -> Location {
        Location::of_offset(&self.file, &self.text, name.span().start)
    }

    pub fn location(&self) -> Location {
        Location { file: self.file.clone(), line: 0 }
    }
}

pub fn invalid(message: impl Into<String>) -> Finding {
    Finding::error(Id::PlaybookInvalid, message)
}

/// The built-in playbooks and those in a site's directory, in order.
pub fn load(site: Option<&Path>) -> Result<Vec<Playbook>, BadInput> {
    let mut sources: Vec<(String, String)> = BUILT_IN
        .files()
        .map(|file| (format!("playbooks/{}", file.path().display()), file.contents_utf8().unwrap_or_default().into()))
        .collect();
    if let Some(directory) = site {
        let files = crate::store::read_directory(directory)
            .map_err(|error| invalid(error.to_string()).fix("Point `site.playbooks` at a directory of TOML files."))?;
        let playbooks = files.into_iter().filter(|(name, _)| name.ends_with(".toml"));
        sources.extend(playbooks.map(|(name, text)| (directory.join(name).display().to_string(), text)));
    }
    let (mut playbooks, mut mistakes) = (Vec::new(), Vec::new());
    for (index, (file, text)) in sources.iter().enumerate() {
        match Playbook::parse(file, text) {
            Ok(playbook) => playbooks.push(Playbook { is_built_in: index < BUILT_IN.files().count(), ..playbook }),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    playbooks.sort_by_key(|playbook| playbook.order);
    if mistakes.is_empty() { Ok(playbooks) } else { Err(BadInput(mistakes)) }
}
