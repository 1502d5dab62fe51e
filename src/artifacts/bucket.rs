//! Reads a directory of an S3 bucket from this machine.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Credentials, S3Action, UrlStyle};

use super::Progress;
use super::http::Http;
use crate::cluster::S3;

/// How long a signed URL holds.
const SIGNED_FOR: Duration = Duration::from_secs(3600);

pub struct Bucket {
    bucket: rusty_s3::Bucket,
    prefix: String,
    credentials: Credentials,
    http: Http,
}

impl Bucket {
    pub fn new(s3: &S3, progress: Progress) -> Result<Self> {
        let written = s3.access_key.as_ref().zip(s3.secret_key.as_ref());
        let credentials = written.map(|(id, secret)| Credentials::new(id.expose(), secret.expose()));
        let credentials = credentials.or_else(Credentials::from_env);
        let endpoint = s3.endpoint.clone().unwrap_or_else(|| format!("https://s3.{}.amazonaws.com", s3.region()));
        Ok(Self {
            bucket: rusty_s3::Bucket::new(
                endpoint.parse()?,
                UrlStyle::Path,
                s3.bucket.clone(),
                s3.region().to_owned(),
            )?,
            prefix: s3.prefix(),
            credentials: credentials.context("it has no keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")?,
            http: Http::new(s3.ca.as_deref(), progress)?,
        })
    }

    /// The size of each file whose name starts so, by name.
    pub async fn list(&self, start: &str) -> Result<BTreeMap<String, u64>> {
        let (mut found, mut action) = (BTreeMap::new(), self.bucket.list_objects_v2(Some(&self.credentials)));
        action.with_prefix(format!("{}{start}", self.prefix));
        loop {
            let body = self.http.read(self.http.get(action.sign(SIGNED_FOR)), 16 << 20).await?;
            let page =
                ListObjectsV2::parse_response(str::from_utf8(&body)?).ok().context("its answer is no S3 listing")?;
            for object in page.contents {
                found.extend(
                    object.key.strip_prefix(&self.prefix).map(|name| (name.to_owned(), object.size.unwrap_or(0))),
                );
            }
            let Some(next) = page.next_continuation_token.filter(|next| !next.is_empty()) else { return Ok(found) };
            action.with_continuation_token(next);
        }
    }

    pub async fn download(&self, name: &str, size: u64, file: &Path) -> Result<()> {
        let key = format!("{}{name}", self.prefix);
        let url = self.bucket.get_object(Some(&self.credentials), &key).sign(SIGNED_FOR);
        self.http.save(self.http.get(url), file, name, size).await
    }
}
