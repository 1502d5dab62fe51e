//! etcd's membership, through the JSON gateway of the member on a host.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{Request, Tls, send};
use crate::cluster::ETCD_CLIENT_PORT;
use crate::host::HostClient;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Member {
    #[serde(rename = "ID")]
    pub id: String,
    /// Empty from when it is added until it first starts.
    pub name: String,
    #[serde(rename = "peerURLs")]
    pub peer_urls: Vec<String>,
    /// Empty until it first starts.
    #[serde(rename = "clientURLs")]
    pub client_urls: Vec<String>,
    #[serde(rename = "isLearner")]
    pub is_learner: bool,
}

pub struct Etcd<'a> {
    pub host: &'a HostClient,
    pub tls: &'a Tls,
}

impl Etcd<'_> {
    pub async fn members(&self) -> Result<Vec<Member>> {
        self.list(true).await
    }

    /// The list as this member has it, which needs no quorum.
    pub(crate) async fn members_known_here(&self) -> Result<Vec<Member>> {
        self.list(false).await
    }

    /// etcd's `StatusResponse`, in which every 64-bit number is a string.
    pub(crate) async fn status(&self) -> Result<Value> {
        self.post("/v3/maintenance/status", json!({})).await
    }

    pub async fn cluster_id(&self) -> Result<u64> {
        super::text_at(&self.status().await?, "/header/cluster_id").parse().context("etcd's status has no cluster id")
    }

    pub async fn put(&self, key: &str, value: &str) -> Result<()> {
        let [key, value] = [key, value].map(|text| BASE64_STANDARD.encode(text));
        self.post("/v3/kv/put", json!({"key": key, "value": value})).await.map(drop)
    }

    pub async fn get(&self, key: &str) -> Result<Option<String>> {
        let found = self.post("/v3/kv/range", json!({"key": BASE64_STANDARD.encode(key)})).await?;
        let value = found["kvs"][0]["value"].as_str().map(|value| BASE64_STANDARD.decode(value)).transpose()?;
        Ok(value.map(String::from_utf8).transpose()?)
    }

    /// The keys below a directory whose values do not start with `prefix`.
    pub async fn keys_without(&self, directory: &str, prefix: &str) -> Result<Vec<String>> {
        // `0` follows `/`. A value has up to 1.5 MB, so a page fits in one answer.
        let (mut from, end, mut found) = (format!("{directory}/").into_bytes(), format!("{directory}0"), Vec::new());
        loop {
            let range =
                json!({"key": BASE64_STANDARD.encode(&from), "range_end": BASE64_STANDARD.encode(&end), "limit": 25});
            let page = self.post("/v3/kv/range", range).await?;
            for pair in super::items(&page, "/kvs") {
                let [key, value] = ["/key", "/value"].map(|field| BASE64_STANDARD.decode(super::text_at(pair, field)));
                from = key?;
                if !value?.starts_with(prefix.as_bytes()) {
                    found.push(String::from_utf8(from.clone())?);
                }
                from.push(0);
            }
            if page["more"] != true {
                return Ok(found);
            }
        }
    }

    pub async fn add_learner(&self, peer_url: &str) -> Result<()> {
        self.call("add", json!({"peerURLs": [peer_url], "isLearner": true})).await.map(drop)
    }

    /// Fails until the learner has caught up.
    pub async fn promote(&self, member: &Member) -> Result<()> {
        self.call("promote", json!({"ID": member.id})).await.map(drop)
    }

    pub async fn remove(&self, member: &Member) -> Result<()> {
        self.call("remove", json!({"ID": member.id})).await.map(drop)
    }

    async fn list(&self, linearizable: bool) -> Result<Vec<Member>> {
        Ok(serde_json::from_value(self.call("list", json!({"linearizable": linearizable})).await?["members"].take())?)
    }

    async fn call(&self, verb: &str, body: Value) -> Result<Value> {
        self.post(&format!("/v3/cluster/member/{verb}"), body).await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let body = Some(("application/json", body.to_string().into()));
        let request =
            Request { method: "POST", body, ..Request::get("127.0.0.1", ETCD_CLIENT_PORT, path, Some(self.tls)) };
        let response = send(self.host, request).await?;
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        ensure!(response.status == 200, "{}", answer["message"].as_str().unwrap_or(&response.text()));
        Ok(answer)
    }
}
