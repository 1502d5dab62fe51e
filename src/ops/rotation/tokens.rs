//! Service-account tokens that the new key has not signed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::event::Change;
use crate::kube::text_at;
use crate::ops::{Op, RunContext, Target};
use crate::text::{list, url_escape};

/// client-go, and the clients that follow it, read their token's file again once a minute.
const RELOAD_PERIOD: Duration = Duration::from_secs(60);

pub(super) fn is_signed_by(token: &str, key_id: &str) -> bool {
    let header = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').next().unwrap_or_default()).unwrap_or_default();
    serde_json::from_slice::<Value>(&header).is_ok_and(|header| header["kid"] == key_id)
}

/// The namespace and name of each Secret that holds a token, and whether the key in use has signed that.
pub(super) async fn in_secrets(ctx: &RunContext) -> Result<Vec<(String, bool)>> {
    let all = ctx.api.list("/api/v1/secrets?fieldSelector=type%3Dkubernetes.io%2Fservice-account-token").await?;
    let key_id = ctx.pki.token_key_id()?;
    let read = |secret: &Value| {
        let token = String::from_utf8(BASE64_STANDARD.decode(secret["data"]["token"].as_str()?).ok()?).ok()?;
        let name = ["/metadata/namespace", "/metadata/name"].map(|field| text_at(secret, field)).join("/");
        Some((name, is_signed_by(&token, &key_id)))
    };
    Ok(all.iter().filter_map(read).collect())
}

/// Such a token never expires. The controller manager puts a new one in a Secret that has none.
pub struct TokenSecrets(pub Arc<Target>);

impl TokenSecrets {
    async fn stale(&self) -> Result<Vec<String>> {
        Ok(in_secrets(&self.0.ctx).await?.into_iter().filter(|(_, is_new)| !is_new).map(|(name, _)| name).collect())
    }
}

#[async_trait]
impl Op for TokenSecrets {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        Ok(self
            .stale()
            .await?
            .iter()
            .map(|name| Change::new(format!("reissue the token in the Secret {name}")))
            .collect())
    }

    async fn apply(&mut self) -> Result<()> {
        let (ctx, stale) = (&self.0.ctx, &self.stale().await?);
        for (namespace, name) in stale.iter().filter_map(|secret| secret.split_once('/')) {
            let path = format!("/api/v1/namespaces/{}/secrets/{}", url_escape(namespace), url_escape(name));
            ctx.api.merge(&path, &json!({"data": {"token": null}})).await?;
        }
        let are_new = |_| async move {
            let now = in_secrets(ctx).await?;
            let left = Vec::from_iter(stale.iter().filter(|name| !now.contains(&((*name).clone(), true))));
            ensure!(left.is_empty(), "the Secret {} has none", list(left, 3));
            Ok(())
        };
        self.0.wait("new tokens", Duration::from_secs(120), are_new).await
    }
}

/// Gives the pods' programs the time to read their new tokens.
pub struct Reload;

#[async_trait]
impl Op for Reload {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        Ok(Vec::new())
    }

    async fn apply(&mut self) -> Result<()> {
        Ok(())
    }

    async fn settle(&self) -> Result<()> {
        tokio::time::sleep(RELOAD_PERIOD).await;
        Ok(())
    }
}
