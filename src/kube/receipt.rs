//! What each optional part has installed, kept in the cluster so that it can be removed once the inventory has
//! forgotten it.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Api, items, text_at};

const VERSION: u32 = 1;
const COLLECTION: &str = "/api/v1/namespaces/kube-system/configmaps";
const LABEL: &str = "installer/receipt";
const SERVICE: &str = "service.";
/// Marks an object that is created where it is missing and never updated, because others may share it.
pub const CREATED: &str = "installer/created";
/// Marks an object that existed before the inventory's manifests named it.
pub const ADOPTED: &str = "installer/adopted";
/// The kind of an [`Entry`] that is no object.
pub const RELEASE: &str = "Helm release";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    version: u32,
    /// Such as `router` or `service.hello`.
    pub part: String,
    /// The parts that must outlive it.
    pub needs: Vec<String>,
    pub entries: Vec<Entry>,
    /// What it once had, and has not been deleted yet.
    pub dropped: Vec<Entry>,
    /// When it was first written, which is before any of its objects was. In RFC 3339.
    #[serde(skip)]
    created: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: String,
    pub path: String,
}

pub fn service_part(name: &str) -> String {
    format!("{SERVICE}{name}")
}

impl Entry {
    pub fn new(kind: &str, path: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), path: path.into() }
    }

    pub fn release(namespace: &str, name: &str) -> Self {
        Self::new(RELEASE, format!("/apis/helm.sh/v1/namespaces/{namespace}/releases/{name}"))
    }

    /// The API group, which is empty for the core one, and the path below its version.
    fn place(&self) -> (&str, Vec<&str>) {
        match self.path.split('/').collect::<Vec<_>>().as_slice() {
            ["", "apis", group, _, below @ ..] => (group, below.to_vec()),
            whole => ("", whole.iter().skip(3).copied().collect()),
        }
    }

    pub fn group(&self) -> &str {
        self.place().0
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        if let ["namespaces", namespace, _, _] = self.place().1[..] { Some(namespace) } else { None }
    }

    /// Whether both are one object, perhaps in two versions of its API.
    pub fn is(&self, other: &Self) -> bool {
        self.name() == other.name() && self.place() == other.place()
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name()),
            None => write!(f, "{} {}", self.kind, self.name()),
        }
    }
}

impl Receipt {
    pub fn new(part: &str, needs: impl IntoIterator<Item = String>) -> Self {
        let needs = needs.into_iter().collect();
        Self {
            version: VERSION,
            part: part.to_owned(),
            needs,
            entries: Vec::new(),
            dropped: Vec::new(),
            created: String::new(),
        }
    }

    /// This receipt with other entries. Those that it loses count as dropped.
    pub fn listing(&self, mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup();
        let known = self.dropped.iter().chain(&self.entries);
        let dropped = known.filter(|old| !entries.iter().any(|new| new.is(old))).cloned().collect();
        Self { entries, dropped, ..self.clone() }
    }

    pub async fn read(api: &Api, part: &str) -> Result<Option<Self>> {
        api.find(&path(part)).await?.as_ref().map(Self::parse).transpose()
    }

    pub async fn read_all(api: &Api) -> Result<Vec<Self>> {
        items(&api.get(&format!("{COLLECTION}?labelSelector={LABEL}")).await?, "/items")
            .iter()
            .map(Self::parse)
            .collect()
    }

    fn parse(map: &Value) -> Result<Self> {
        let name = text_at(map, "/metadata/name");
        let receipt: Self = serde_json::from_str(text_at(map, "/data/receipt"))
            .with_context(|| format!("ConfigMap kube-system/{name} is damaged; delete it"))?;
        ensure!(receipt.version == VERSION, "a newer installer wrote ConfigMap kube-system/{name}");
        Ok(Self { created: text_at(map, "/metadata/creationTimestamp").to_owned(), ..receipt })
    }

    pub fn lists(&self, entry: &Entry) -> bool {
        self.entries.iter().chain(&self.dropped).any(|listed| listed.is(entry))
    }

    /// Whether an object that it lists was someone else's first, and so is never deleted. Earlier releases did not
    /// mark those, so what holds data must also be younger than the receipt.
    pub fn has_adopted(&self, object: &Value) -> bool {
        let holders = ["Namespace", "CustomResourceDefinition", "PersistentVolumeClaim", "PersistentVolume"];
        let is_older = text_at(object, "/metadata/creationTimestamp") < self.created.as_str();
        let annotations = &object["metadata"]["annotations"];
        annotations[ADOPTED].is_string()
            || (holders.contains(&text_at(object, "/kind")) && is_older && !annotations[CREATED].is_string())
    }

    /// A receipt that lists nothing is deleted.
    pub async fn write(&self, api: &Api) -> Result<()> {
        if self.entries.is_empty() && self.dropped.is_empty() {
            return api.delete(&path(&self.part)).await;
        }
        let map = json!({
            "apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": format!("installer.{}", self.part), "labels": {LABEL: "true"}},
            "data": {"receipt": serde_json::to_string(self)?},
        });
        api.apply(&path(&self.part), &map, false).await.map(drop)
    }
}

fn path(part: &str) -> String {
    format!("{COLLECTION}/installer.{part}")
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.part.strip_prefix(SERVICE), self.part.as_str()) {
            (Some(name), _) => write!(f, "the service {name}"),
            (None, "olm") => f.write_str("OLM"),
            (None, part) => write!(f, "the {part}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_api_version_drops_nothing_and_a_return_undoes_a_drop() {
        let job = |version: &str| Entry::new("CronJob", format!("/apis/batch/{version}/namespaces/a/cronjobs/b"));
        let map = Entry::new("ConfigMap", "/api/v1/namespaces/a/configmaps/b");
        let first = Receipt::new("service.a", []).listing(vec![job("v1beta1"), map.clone()]);
        let second = first.listing(vec![job("v1")]);
        assert_eq!(second.dropped.iter().map(Entry::to_string).collect::<Vec<_>>(), ["ConfigMap a/b"]);
        assert_eq!(second.listing(vec![map]).dropped, [job("v1")]);
        assert_eq!(Entry::new("Namespace", "/api/v1/namespaces/a").to_string(), "Namespace a");
    }
}
