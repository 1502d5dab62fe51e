//! A Helm release, installed by the real `helm` on a master. A label on the release holds the digest of what
//! it was made from, so observing it needs only the API.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::json;

use super::basics::{to_be_ready, with_basics};
use super::chart;
use super::revision::Revision;
use crate::cluster::paths::ADMIN_KUBECONFIG;
use crate::cluster::{Helm, Service};
use crate::digest::sha256_hex;
use crate::event::Change;
use crate::host::{Edit, HelmCommand};
use crate::kube::receipt::Entry;
use crate::kube::{Api, describe};
use crate::ops::object_set::ObjectSet;
use crate::ops::{Op, Target, proxy, workloads};
use crate::text::decode;

const LOOK_EVERY: Duration = Duration::from_secs(1);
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
        let read = |file| decode(&fs_err::read(file)?).ok().context("a file of values is not text");
        let mut texts = values_files.iter().map(read).collect::<Result<Vec<_>>>()?;
        texts.push(serde_json::to_string(values)?);
        let sources = (archive.as_ref().map(sha256_hex), chart, repository, version, &texts);
        let digest = sha256_hex(serde_json::to_string(&sources)?)[..40].to_owned();
        Ok(Ingredients { archive, values: texts, digest })
    }

    async fn newest(&self) -> Result<Option<Revision>> {
        Revision::newest(&self.set.target.ctx.api, self.service.namespace(), &self.service.name).await
    }

    /// Why the release has to be installed or upgraded, if it has.
    async fn difference(&self, newest: Option<&Revision>, digest: &str) -> Result<Option<Change>> {
        let release = &self.set.extra[0];
        let Some(newest) = newest else { return Ok(Some(Change::missing(format!("install {release}")))) };
        let upgrade = |why: String| Ok(Some(Change::new(format!("upgrade {release}: {why}"))));
        if newest.label("status") != "deployed" {
            return upgrade(format!("it is {}", newest.label("status")));
        } else if newest.label(DIGEST_LABEL) != digest {
            return upgrade("its chart or values differ".to_owned());
        }
        let api = &self.set.target.ctx.api;
        // A finished Job may be set to delete itself.
        for mut object in newest.objects()?.into_iter().filter(|object| object["kind"] != "Job") {
            let path = api.place(&mut object, self.service.namespace()).await?;
            if path.is_none() || api.find(&path.unwrap_or_default()).await?.is_none() {
                return upgrade(format!("{} is gone", describe(&object)));
            }
        }
        Ok(None)
    }

    async fn install(&self, Ingredients { archive, values, digest }: Ingredients) -> Result<()> {
        let (namespace, name) = (self.service.namespace(), &self.service.name);
        let mut command = HelmCommand { chart: archive.unwrap_or_default(), ..HelmCommand::default() };
        let mut words = vec!["upgrade".to_owned(), "--install".to_owned(), name.clone()];
        let chart = self.helm.chart.as_deref().unwrap_or("./chart.tgz");
        match &self.helm.repository {
            // Its URL may hold a login, which `--repo` would show in the process list.
            Some(url) => {
                let repositories = json!({"repositories": [{"name": "source", "url": url}]});
                command.files.push(("repositories.yaml".to_owned(), repositories.to_string()));
                command.environment.push(("HELM_REPOSITORY_CONFIG".to_owned(), "./repositories.yaml".to_owned()));
                command.updates_repositories = true;
                words.push(format!("source/{chart}"));
            }
            None => words.push(chart.to_owned()),
        }
        words.extend(self.helm.version.iter().map(|version| format!("--version={version}")));
        for (index, text) in values.into_iter().enumerate() {
            command.files.push((format!("values-{index}.yaml"), text));
            words.push(format!("--values=values-{index}.yaml"));
        }
        words.push(format!("--labels={DIGEST_LABEL}={digest}"));
        words.push(format!("--timeout={}s", self.service.time_allowed().as_secs()));
        words.extend(["--reset-values", "--force-conflicts", "--hide-notes"].map(str::to_owned));
        command.arguments = words;

        let master = on_master(&self.set.target)?;
        // Helm refuses to follow a revision that was cut short. Once the step's lock is had, none is still running.
        master.client()?.apply(Edit::new("wait for an earlier helm")).await?;
        if let Some(cut) = self.newest().await?.filter(|it| it.label("status").starts_with("pending-")) {
            master.ctx.api.delete(&format!("/api/v1/namespaces/{namespace}/secrets/{}", cut.secret_name())).await?;
        }
        // What a chart needs is known once Helm has stored the revision. A hook's Job waits for that meanwhile.
        let mut has_granted = false;
        let mut helm = std::pin::pin!(run(&master, namespace, command.clone()));
        let outcome = loop {
            tokio::select! {
                outcome = &mut helm => break outcome,
                () = tokio::time::sleep(LOOK_EVERY) => has_granted |= self.grant().await.unwrap_or(false),
            }
        };
        match (outcome, self.grant().await) {
            (Err(_), granted) if has_granted || matches!(granted, Ok(true)) => run(&master, namespace, command).await,
            (outcome, granted) => outcome.and(granted.map(drop)),
        }
    }

    /// Whether the newest revision lacked an exemption, which it now has.
    async fn grant(&self) -> Result<bool> {
        let Some(newest) = self.newest().await? else { return Ok(false) };
        let missing = self.set.missing_exemptions(newest.exemptions(self.set.target.ctx.cluster())?).await?;
        self.set.grant(&missing).await?;
        Ok(!missing.is_empty())
    }
}

fn on_master(target: &Target) -> Result<Target> {
    let ctx = &target.ctx;
    let master = ctx.topology.masters.iter().find(|(name, _)| ctx.facts(name).is_some());
    Ok(target.on(&master.context("no master could be read")?.0))
}

async fn run(master: &Target, namespace: &str, mut command: HelmCommand) -> Result<()> {
    let (ctx, port) = (&master.ctx, master.ctx.cluster().master_port());
    command.environment.extend(proxy::variables(ctx.cluster(), &ctx.layout));
    command.environment.push(("HELM_KUBEAPISERVER".to_owned(), format!("https://{}:{port}", master.address()?)));
    command.environment.push(("KUBECONFIG".to_owned(), ADMIN_KUBECONFIG.to_owned()));
    command.arguments.push(format!("--namespace={namespace}"));
    master.client()?.helm(command).await.context("helm")
}

pub async fn is_installed(api: &Api, release: &Entry) -> Result<bool> {
    Ok(Revision::newest(api, release.namespace().unwrap_or_default(), release.name()).await?.is_some())
}

pub async fn uninstall(target: &Arc<Target>, release: &Entry) -> Result<()> {
    let arguments = ["uninstall", release.name(), "--ignore-not-found", "--wait"].map(str::to_owned).into();
    run(
        &on_master(target)?,
        release.namespace().unwrap_or_default(),
        HelmCommand { arguments, ..HelmCommand::default() },
    )
    .await
}

#[async_trait]
impl Op for Release {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (ctx, ingredients, newest) = (self.set.target.ctx.clone(), self.ingredients()?, self.newest().await?);
        let change = self.difference(newest.as_ref(), &ingredients.digest).await?;
        let current = newest.filter(|newest| newest.label(DIGEST_LABEL) == ingredients.digest);
        self.set.foreseen = current.map(|it| it.exemptions(ctx.cluster())).transpose()?.unwrap_or_default();
        let mut changes = self.set.observe(with_basics(&ctx, &self.service, Vec::new()).await?).await?;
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
        let mut objects = self.newest().await?.context("Helm has recorded no release")?.objects()?;
        objects.retain(|object| object["spec"]["ttlSecondsAfterFinished"].is_null());
        let (service, subject) = (&self.service, to_be_ready(&self.service));
        workloads::wait(&self.set.target, &subject, &objects, service.namespace(), service.time_allowed()).await
    }
}
