//! Talks to one repository on one server, logging in when it is asked to.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, StatusCode, Url};

use super::{Endpoint, Reference};
use crate::artifacts::Blob;
use crate::artifacts::cache::Cache;
use crate::artifacts::http::{self, Download, Http, Refused};
use crate::secret::Secret;

const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";
const LARGEST_DOCUMENT: u64 = 4 << 20;

enum Proof {
    None,
    Password,
    Token(Secret),
}

pub struct Session<'a> {
    http: &'a Http,
    endpoint: &'a Endpoint,
    image: &'a Reference,
    proof: Proof,
}

impl<'a> Session<'a> {
    pub fn new(http: &'a Http, endpoint: &'a Endpoint, image: &'a Reference) -> Self {
        Self { http, endpoint, image, proof: Proof::None }
    }

    pub async fn manifest(&mut self, version: &str) -> Result<Vec<u8>> {
        let (http, path) = (self.http, format!("manifests/{version}"));
        self.ask(&path, |request| http.read(request.header(ACCEPT, MANIFEST_TYPES), LARGEST_DOCUMENT)).await
    }

    pub async fn blob(&mut self, cache: &Cache, file: Download<'_>) -> Result<Blob> {
        let http = self.http;
        self.ask(&format!("blobs/sha256:{}", file.sha256), |request| http.download(cache, request, file)).await
    }

    /// Tokens last only minutes, so any request may have to log in again.
    async fn ask<T, F>(&mut self, path: &str, send: impl Fn(RequestBuilder) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let challenge = match send(self.request(path)?).await {
            Err(error) if http::status(&error) == Some(StatusCode::UNAUTHORIZED) => challenge(&error),
            other => return other,
        };
        let answer = match self.log_in(&challenge).await {
            Ok(()) => send(self.request(path)?).await,
            Err(error) => Err(error),
        };
        match answer {
            Err(error) if matches!(http::status(&error), Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) => {
                let verb = if self.endpoint.login.is_some() { "check" } else { "set" };
                let registry = &self.image.registry;
                bail!(
                    "{error}; check the image's name, and {verb} `username` and `password` in [registries.\"{registry}\"]"
                )
            }
            other => other,
        }
    }

    fn request(&self, path: &str) -> Result<RequestBuilder> {
        let mut url = http::join(self.endpoint.url.as_str(), &format!("{}/{path}", self.image.repository))?;
        if self.endpoint.is_mirror {
            // Tells a mirror of several registries which one is meant.
            url.query_pairs_mut().append_pair("ns", &self.image.registry);
        }
        let request = self.http.get(url);
        Ok(match &self.proof {
            Proof::None => request,
            Proof::Password => self.with_password(request),
            Proof::Token(token) => request.bearer_auth(token.expose()),
        })
    }

    fn with_password(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.endpoint.login {
            Some((user, password)) => request.basic_auth(user, Some(password.expose())),
            None => request,
        }
    }

    async fn log_in(&mut self, challenge: &str) -> Result<()> {
        if !challenge.to_ascii_lowercase().starts_with("bearer") {
            self.proof = Proof::Password;
            return Ok(());
        }
        let parameters = parameters(challenge);
        let realm = parameters.get("realm").and_then(|realm| Url::parse(realm).ok());
        let mut url = realm.context("the registry asks for a token and does not say where to get one")?;
        ensure!(
            url.scheme() == "https" || self.endpoint.url.scheme() == "http" || self.endpoint.login.is_none(),
            "the registry asks for the password to be sent unencrypted, to {}",
            http::shown(&url)
        );
        let own_scope = format!("repository:{}:pull", self.image.repository);
        url.query_pairs_mut()
            .extend_pairs(parameters.get("service").map(|service| ("service", service)))
            .append_pair("scope", parameters.get("scope").unwrap_or(&own_scope));
        let body = self.http.read(self.with_password(self.http.get(url.clone())), LARGEST_DOCUMENT).await?;
        let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        self.proof = Proof::Token(Secret::new(token.with_context(|| format!("{} gave no token", http::shown(&url)))?));
        Ok(())
    }
}

fn challenge(error: &anyhow::Error) -> String {
    let header = error.downcast_ref::<Refused>().and_then(|refused| refused.headers.get(WWW_AUTHENTICATE));
    header.and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned()
}

fn parameters(challenge: &str) -> HashMap<String, String> {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(\w+)=("[^"]*"|[^,\s]*)"#).expect("it is valid"));
    PAIR.captures_iter(challenge).map(|pair| (pair[1].to_lowercase(), pair[2].trim_matches('"').to_owned())).collect()
}
