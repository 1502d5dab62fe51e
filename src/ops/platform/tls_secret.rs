//! The certificates that the cluster keeps in Secrets.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::secrets;
use crate::cluster::{AddOn, Cluster, Service};
use crate::kube::Api;
use crate::ops::RunContext;
use crate::pki::{COMPONENT_LIFETIME, Ca, Credential, Leaf, ROUTER_LIFETIME};
use crate::secret::Secret;

pub struct TlsSecret {
    pub namespace: String,
    pub name: String,
}

impl TlsSecret {
    pub(super) fn of(add_on: AddOn) -> Self {
        Self { namespace: add_on.namespace(), name: format!("{}-tls", add_on.name) }
    }

    pub(in crate::ops) fn etcd_client(service: &Service) -> Self {
        Self { namespace: service.namespace().to_owned(), name: "etcd-client".to_owned() }
    }

    /// All that the inventory may lead to.
    pub fn all(cluster: &Cluster) -> Vec<Self> {
        let add_ons = [AddOn::ROUTER, AddOn::REGISTRY].into_iter().filter(|add_on| cluster.name_of(*add_on).is_some());
        let services = cluster.catalog.services.iter().filter(|service| service.etcd_client);
        add_ons.map(Self::of).chain(services.map(Self::etcd_client)).collect()
    }

    pub async fn read(&self, api: &Api) -> Result<Option<Credential>> {
        let held = api.find(&format!("/api/v1/namespaces/{}/secrets/{}", self.namespace, self.name)).await?;
        let field =
            |key: &str| String::from_utf8(BASE64_STANDARD.decode(held.as_ref()?["data"][key].as_str()?).ok()?).ok();
        Ok(field("tls.crt").zip(field("tls.key")).map(|(cert, key)| Credential { cert, key: Secret::new(key) }))
    }

    /// With `ca.crt`, `tls.crt` and `tls.key`. The certificate that the cluster has is kept while it is right.
    pub(in crate::ops) async fn issued(&self, ctx: &RunContext, leaf: &Leaf, ca: &Ca) -> Result<Value> {
        let Credential { cert, key } = match self.read(&ctx.api).await? {
            Some(held) if ctx.keeps(&held, leaf, ca).is_ok() => held,
            _ if self.namespace == AddOn::ROUTER.namespace() => ca.issue(leaf, ROUTER_LIFETIME)?,
            _ => ca.issue(leaf, COMPONENT_LIFETIME)?,
        };
        Ok(secrets::object(&self.name, &[("ca.crt", &ca.cert), ("tls.crt", &cert), ("tls.key", key.expose())]))
    }
}
