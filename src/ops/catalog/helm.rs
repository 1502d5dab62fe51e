//! A Helm release, installed by the real `helm` on a master. A label on the release holds the digest of what
//! it was made from, so observing it needs only the API.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{chart, to_be_ready, with_basics};
use crate::cluster::paths::{ADMIN_KUBECONFIG, BIN_DIR, RUN_DIR};
use crate::cluster::{Helm, Service};
use crate::event::Change;
use crate::finding::BadInput;
use crate::kube::receipt::Entry;
use crate::kube::{Api, describe, items, manifest, text_at};
use crate::ops::object_set::ObjectSet;
use crate::ops::{Op, Target, proxy, workloads};
use crate::remote::Input;
use crate::text::{decode, quote, sha256_hex};

const DIGEST_LABEL: &str = "installer-digest";

pub struct Release {
    set: ObjectSet,
    service: Service,
    helm: Helm,
    /// What is to be installed, where the release differs from it.
    pending: Option<Ingredients>,
}

struct Ingredients {
    archive: Option<Vec<u8>>,
    /// The texts of the values, the weakest first.
    values: Vec<String>,
    digest: String,
}

impl Release {
    pub fn new(mut set: ObjectSet, service: Service, helm: Helm) -> Self {
        set.extra.push(Entry::release(service.namespace(), &service.name));
        Self { set, service, helm, pending: None }
    }

    fn ingredients(&self) -> Result<Ingredients> {
        let Helm { path, chart, repository, version, values_files, values } = &self.helm;
        let archive = path.as_deref().map(chart::archive).transpose()?;
        let read = |file| decode(&fs_err::read(file)?).context("a file of values is not text");
        let mut texts = values_files.iter().map(read).collect::<Result<Vec<_>>>()?;
        texts.push(serde_json::to_string(values)?);
        let sources = (archive.as_ref().map(sha256_hex), chart, repository, version, &texts);
        let digest = sha256_hex(serde_json::to_string(&sources)?)[..40].to_owned();
        Ok(Ingredients { archive, values: texts, digest })
    }

    /// The Secret in which Helm keeps the newest revision.
    async fn newest(&self) -> Result<Option<Value>> {
        newest(&self.set.target.goal.api, self.service.namespace(), &self.service.name).await
    }

    /// Why the release has to be installed or upgraded, if it has.
    async fn difference(&self, digest: &str) -> Result<Option<Change>> {
        let release = &self.set.extra[0];
        let Some(secret) = self.newest().await? else { return Ok(Some(Change::missing(format!("install {release}")))) };
        let upgrade = |why: String| Ok(Some(Change::new(format!("upgrade {release}: {why}"))));
        let labels = &secret["metadata"]["labels"];
        if labels["status"] != "deployed" {
            return upgrade(format!("it is {}", text_at(labels, "/status")));
        } else if labels[DIGEST_LABEL] != digest {
            return upgrade("its chart or values differ".to_owned());
        }
        let api = &self.set.target.goal.api;
        // A finished Job may be set to delete itself.
        for mut object in objects_of(&secret)?.into_iter().filter(|object| object["kind"] != "Job") {
            let path = api.place(&mut object, self.service.namespace()).await?;
            if path.is_none() || api.find(&path.unwrap_or_default()).await?.is_none() {
                return upgrade(format!("{} is gone", describe(&object)));
            }
        }
        Ok(None)
    }

    async fn install(&self, Ingredients { archive, values, digest }: Ingredients) -> Result<()> {
        let (namespace, name) = (self.service.namespace(), &self.service.name);
        let mut script = String::new();
        let mut words = vec!["upgrade".to_owned(), "--install".to_owned(), name.clone()];
        words.push(self.helm.chart.clone().unwrap_or_else(|| "./chart.tgz".to_owned()));
        words.extend(self.helm.repository.iter().map(|url| format!("--repo={url}")));
        words.extend(self.helm.version.iter().map(|version| format!("--version={version}")));
        for (index, text) in values.iter().enumerate() {
            script += &format!("printf %s {} >values-{index}.yaml\n", quote(text));
            words.push(format!("--values=values-{index}.yaml"));
        }
        words.push(format!("--labels={DIGEST_LABEL}={digest}"));
        words.push(format!("--timeout={}s", self.service.time_allowed().as_secs()));
        words.extend(["--reset-values", "--force-conflicts", "--hide-notes"].map(str::to_owned));

        let master = on_master(&self.set.target)?;
        // Helm refuses to follow a revision that was cut short. Once the step's lock is had, none is still running.
        master.change(":").await?;
        let unfinished = |secret: &Value| text_at(secret, "/metadata/labels/status").starts_with("pending-");
        if let Some(secret) = self.newest().await?.filter(unfinished) {
            let path = format!("/api/v1/namespaces/{namespace}/secrets/{}", text_at(&secret, "/metadata/name"));
            master.goal.api.delete(&path).await?;
        }
        run(&master, namespace, &script, &words, archive).await
    }
}

async fn newest(api: &Api, namespace: &str, name: &str) -> Result<Option<Value>> {
    let selector = format!("owner%3Dhelm,name%3D{name},status!%3Dsuperseded");
    let secrets = api.get(&format!("/api/v1/namespaces/{namespace}/secrets?labelSelector={selector}")).await?;
    let revision = |secret: &&Value| text_at(secret, "/metadata/labels/version").parse::<u64>().ok();
    Ok(items(&secrets, "/items").iter().max_by_key(revision).cloned())
}

/// What a revision rendered, without its hooks.
fn objects_of(secret: &Value) -> Result<Vec<Value>> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(text_at(secret, "/data/release"))?)?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(packed.as_slice()).read_to_end(&mut json)?;
    let release: Value = serde_json::from_slice(&json)?;
    Ok(manifest::parse(text_at(secret, "/metadata/name"), text_at(&release, "/manifest")).map_err(BadInput)?)
}

fn on_master(target: &Target) -> Result<Target> {
    let goal = &target.goal;
    let master = goal.masters.iter().find(|(name, _)| goal.facts(name).is_some());
    Ok(target.on(&master.context("no master could be read")?.0))
}

/// Runs `before` and then Helm, in a private folder in memory that holds `archive` as `chart.tgz`.
async fn run(master: &Target, namespace: &str, before: &str, words: &[String], archive: Option<Vec<u8>>) -> Result<()> {
    let (goal, port) = (&master.goal, master.goal.cluster().master_port());
    let proxy = proxy::variables(goal.cluster(), &goal.layout).into_iter();
    let proxy: String = proxy.map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
    let script = format!(
        r#"work=$(mktemp -d {RUN_DIR}/helm.XXXXXX)
trap 'rm -rf -- "$work"' EXIT
cd "$work"
cat >chart.tgz
guard
{proxy}{before}export HELM_CACHE_HOME=$work/cache HELM_KUBEAPISERVER=https://{}:{port} KUBECONFIG={ADMIN_KUBECONFIG}
{BIN_DIR}/helm {} --namespace={} >/dev/null"#,
        master.address()?,
        words.iter().map(quote).collect::<Vec<_>>().join(" "),
        quote(namespace),
    );
    master.receive(&script, Input::Bytes(archive.unwrap_or_default())).await.map(drop).context("helm")
}

pub async fn is_installed(api: &Api, release: &Entry) -> Result<bool> {
    Ok(newest(api, release.namespace().unwrap_or_default(), release.name()).await?.is_some())
}

pub async fn uninstall(target: &Arc<Target>, release: &Entry) -> Result<()> {
    let words = ["uninstall", release.name(), "--ignore-not-found", "--wait"].map(str::to_owned);
    run(&on_master(target)?, release.namespace().unwrap_or_default(), "", &words, None).await
}

#[async_trait]
impl Op for Release {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let wanted = with_basics(&self.set.target.goal, &self.service, Vec::new()).await?;
        let mut changes = self.set.observe(wanted).await?;
        let ingredients = self.ingredients()?;
        let change = self.difference(&ingredients.digest).await?;
        self.pending = change.is_some().then_some(ingredients);
        changes.extend(change);
        Ok(changes)
    }

    async fn apply(&mut self) -> Result<()> {
        self.set.apply().await?;
        match self.pending.take() {
            Some(ingredients) => self.install(ingredients).await,
            None => Ok(()),
        }
    }

    async fn settle(&self) -> Result<()> {
        let mut objects = objects_of(&self.newest().await?.context("Helm has recorded no release")?)?;
        objects.retain(|object| object["spec"]["ttlSecondsAfterFinished"].is_null());
        let (service, subject) = (&self.service, to_be_ready(&self.service));
        workloads::wait(&self.set.target, &subject, &objects, service.namespace(), service.time_allowed()).await
    }
}
