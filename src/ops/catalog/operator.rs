//! An operator's Subscription, made only once its namespace has a ServiceAccount and one OperatorGroup that fits.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::basics::{to_be_ready, with_basics};
use super::olm::await_source;
use crate::cluster::{CatalogSource, OLM_NAMESPACE, Operator, Service, Watch};
use crate::event::Change;
use crate::finding::{Finding, Id};
use crate::kube::olm::{self, Installation};
use crate::kube::{items, text_at};
use crate::ops::Op;
use crate::ops::object_set::ObjectSet;
use crate::ops::put::shared;
use crate::text::{list, url_escape};

/// The name of the OperatorGroup that the installer makes.
const GROUP: &str = "installer";
/// How long the package server may lag behind a catalog that has just become ready.
const PACKAGE_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Subscription {
    set: ObjectSet,
    service: Service,
    operator: Operator,
}

impl Subscription {
    pub fn new(set: ObjectSet, service: Service, operator: Operator) -> Self {
        Self { set, service, operator }
    }

    fn package(&self) -> &str {
        self.operator.package.as_deref().unwrap_or(&self.service.name)
    }

    fn source(&self) -> Result<&CatalogSource> {
        self.set.target.ctx.cluster().catalog.source_of(&self.operator).context("there is no such source")
    }

    /// `modes` are the operator's install modes, where they are known.
    async fn wanted(&self, modes: Option<&[String]>) -> Result<Vec<Value>> {
        let (ctx, namespace, operator) = (&self.set.target.ctx, self.service.namespace(), &self.operator);
        let groups = olm::groups(&ctx.api, namespace).await?;
        let names = list(groups.iter().map(|group| text_at(group, "/metadata/name")), 5);
        ensure!(groups.len() <= 1, "the namespace {namespace} has several OperatorGroups ({names}); OLM needs one");
        let mut objects = Vec::new();
        let group = match groups.first() {
            Some(theirs) if theirs["metadata"]["name"] != GROUP => theirs.clone(),
            held => {
                objects.push(self.group(held, modes));
                objects[0].clone()
            }
        };
        self.must_fit(&group, modes)?;
        objects.extend(group["spec"]["serviceAccountName"].as_str().map(|name| shared("ServiceAccount", name)));
        let mut spec = json!({
            "name": self.package(),
            "source": self.source()?.name,
            "sourceNamespace": OLM_NAMESPACE,
            "installPlanApproval": if operator.manual_approval { "Manual" } else { "Automatic" },
        });
        for (key, value) in [("channel", &operator.channel), ("startingCSV", &operator.starting_csv)] {
            value.iter().for_each(|value| spec[key] = json!(value));
        }
        let metadata = json!({"name": self.service.name});
        let version = "operators.coreos.com/v1alpha1";
        objects.push(json!({"apiVersion": version, "kind": "Subscription", "metadata": metadata, "spec": spec}));
        with_basics(ctx, &self.service, objects).await
    }

    fn group(&self, held: Option<&Value>, modes: Option<&[String]>) -> Value {
        let namespace = self.service.namespace();
        // Operators that share a namespace share its group, so none of them may choose for the others.
        let alone = self.set.target.ctx.cluster().catalog.operators_in(namespace).count() == 1;
        let own_only = match (self.operator.watch, modes, held) {
            (Some(watch), ..) => watch == Watch::OwnNamespace,
            (None, _, Some(held)) if mode_of(held, namespace) == "OwnNamespace" => true,
            (None, Some(modes), _) => alone && !modes.iter().any(|mode| mode == "AllNamespaces"),
            _ => false,
        };
        let mut spec = if own_only { json!({"targetNamespaces": [namespace]}) } else { json!({}) };
        if let Some(account) = &self.operator.service_account {
            spec["serviceAccountName"] = json!(account);
        }
        json!({"apiVersion": "operators.coreos.com/v1", "kind": "OperatorGroup", "metadata": {"name": GROUP}, "spec": spec})
    }

    fn must_fit(&self, group: &Value, modes: Option<&[String]>) -> Result<()> {
        let (namespace, package) = (self.service.namespace(), self.package());
        let (name, mode) = (format!("{namespace}/{}", text_at(group, "/metadata/name")), mode_of(group, namespace));
        if let Some(modes) = modes.filter(|modes| !modes.iter().any(|supported| supported == mode)) {
            let modes = list(modes, 4);
            bail!("{package} supports {modes}, but OperatorGroup {name} is {mode}; change `watch` or `namespace`");
        }
        let watched = self
            .operator
            .watch
            .map(|watch| if watch == Watch::OwnNamespace { "OwnNamespace" } else { "AllNamespaces" });
        let account = self.operator.service_account.as_ref();
        ensure!(
            watched.is_none_or(|watched| watched == mode)
                && account.is_none_or(|account| group["spec"]["serviceAccountName"] == **account),
            "OperatorGroup {name} is not the installer's, and differs in `watch` or `service_account`"
        );
        Ok(())
    }

    /// `None` where the package server does not know the channel. OLM itself then says what is wrong.
    async fn install_modes(&self) -> Result<Option<Vec<String>>> {
        let target = &self.set.target;
        let path = format!(
            "/apis/packages.operators.coreos.com/v1/namespaces/{OLM_NAMESPACE}/packagemanifests\
             ?labelSelector=catalog%3D{}&fieldSelector=metadata.name%3D{}",
            self.source()?.name,
            url_escape(self.package())
        );
        let (path, found) = (&path, &OnceLock::new());
        let look = |_| async move {
            let Some(list) = target.ctx.api.find(path).await? else { return Ok(()) };
            let package = items(&list, "/items").iter().find(|package| package["metadata"]["name"] == self.package());
            let package = package.context("it does not list it")?;
            found.get_or_init(|| package["status"].clone());
            Ok(())
        };
        let subject = format!("the package server to describe {}", self.package());
        let status = target.wait(&subject, PACKAGE_TIMEOUT, look).await.ok().and(found.get());
        let Some(status) = status else { return Ok(None) };
        let name = self.operator.channel.as_deref().unwrap_or(text_at(status, "/defaultChannel"));
        let channel = items(status, "/channels").iter().find(|channel| channel["name"] == name);
        let modes = channel.map_or(&[][..], |channel| items(channel, "/currentCSVDesc/installModes"));
        let supported = modes.iter().filter(|mode| mode["supported"] == true);
        let supported: Vec<_> = supported.map(|mode| text_at(mode, "/type").to_owned()).collect();
        Ok((!supported.is_empty()).then_some(supported))
    }
}

/// The install mode that a group asks of its operators.
fn mode_of(group: &Value, namespace: &str) -> &'static str {
    let by_selector = group["spec"]["selector"].is_object() && items(group, "/spec/targetNamespaces").is_empty();
    match items(group, if by_selector { "/status/namespaces" } else { "/spec/targetNamespaces" }) {
        [] => "AllNamespaces",
        [only] if only == "" => "AllNamespaces",
        [only] if only == namespace => "OwnNamespace",
        [_] => "SingleNamespace",
        _ => "MultiNamespace",
    }
}

#[async_trait]
impl Op for Subscription {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let wanted = self.wanted(None).await?;
        self.set.observe(wanted).await
    }

    async fn apply(&mut self) -> Result<()> {
        await_source(&self.set.target, self.source()?).await?;
        let wanted = self.wanted(self.install_modes().await?.as_deref()).await?;
        self.set.observe(wanted).await?;
        self.set.apply().await
    }

    async fn settle(&self) -> Result<()> {
        let (ctx, namespace, name) = (&self.set.target.ctx, self.service.namespace(), &self.service.name);
        self.set.wait(&to_be_ready(&self.service), self.service.time_allowed()).await?;
        let subscription = ctx.api.get(&format!("{}/{name}", olm::collection(namespace, "subscriptions"))).await?;
        if let Some(plan) = Installation::read(&ctx.api, subscription).await?.unapproved() {
            let versions = list(items(plan, "/spec/clusterServiceVersionNames").iter().filter_map(Value::as_str), 3);
            let (plan, patch) = (text_at(plan, "/metadata/name"), r#"'{"spec":{"approved":true}}'"#);
            let message = format!("The service {name} waits for someone to approve {versions}.");
            let fix = format!("kubectl -n {namespace} patch installplan {plan} --type merge -p {patch}");
            ctx.remark(Finding::warning(Id::OlmApprovalNeeded, message).fix(fix));
        }
        Ok(())
    }
}
