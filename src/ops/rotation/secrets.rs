//! Rewrites the Secrets that etcd holds with another key than the one in use.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use crate::event::Change;
use crate::kube::ApiError;
use crate::kube::etcd::Etcd;
use crate::ops::lifecycle::etcd::roster;
use crate::ops::{Op, Target};
use crate::text::{count, list, url_escape};

const AT_ONCE: usize = 8;

pub struct Rewrite {
    target: Arc<Target>,
    /// Each as its namespace and name.
    stale: Vec<String>,
}

impl Rewrite {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target, stale: Vec::new() }
    }

    /// Only etcd can say which key a Secret has.
    async fn find_stale(&self) -> Result<Vec<String>> {
        let ctx = &self.target.ctx;
        let root = ctx.cluster().kubernetes.api_server_flags.get("etcd-prefix").map_or("/registry", String::as_str);
        let directory = format!("/{}/secrets", root.trim_matches('/')).replace("//", "/");
        let etcd = Etcd { host: &roster(ctx, "").await?.0, tls: &ctx.etcd_tls };
        let keys = etcd.keys_without(&directory, &ctx.pki.encrypted_prefix()?).await?;
        Ok(keys.iter().map(|key| key[directory.len() + 1..].to_owned()).collect())
    }

    /// The API server stores even an unchanged object anew, if it has read it with an old key.
    async fn rewrite(&self, secret: String) -> Result<()> {
        let (namespace, name) = secret.split_once('/').unwrap_or_default();
        let path = format!("/api/v1/namespaces/{}/secrets/{}", url_escape(namespace), url_escape(name));
        match self.target.ctx.api.merge(&path, &json!({})).await {
            Err(error) if ApiError::status_of(&error) == Some(404) => Ok(()),
            done => done.with_context(|| format!("the Secret {secret} cannot be rewritten, so the old key stays")),
        }
    }
}

#[async_trait]
impl Op for Rewrite {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        self.stale = self.find_stale().await?;
        let summary = format!("rewrite {} with the new key", count(self.stale.len(), "Secret"));
        Ok(Vec::from_iter((!self.stale.is_empty()).then(|| Change::new(summary))))
    }

    async fn apply(&mut self) -> Result<()> {
        let (this, stale) = (&*self, self.stale.clone());
        stream::iter(stale).map(Ok).try_for_each_concurrent(AT_ONCE, |secret| this.rewrite(secret)).await?;
        let none_is_left = |_| async move {
            let left = this.find_stale().await?;
            ensure!(left.is_empty(), "{} still has an old one", list(left, 3));
            Ok(())
        };
        this.target.wait("every Secret to have the new key", Duration::from_secs(10), none_is_left).await
    }
}
