//! Reads small files from a host, several in one round trip.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::cluster::paths::PKI_DIR;
use crate::remote::{Remote, Script};
use crate::secret::Secret;
use crate::text::quote;

pub struct HostFile {
    pub mode: u32,
    pub text: String,
}

/// The files that exist, by path.
pub async fn read(remote: &dyn Remote, paths: &[String]) -> Result<BTreeMap<String, HostFile>> {
    let words: Vec<String> = paths.iter().map(quote).collect();
    let script = format!(
        r#"set -e; index=0
for path in {}; do
  if [ -f "$path" ]; then stat -L --printf "$index %a " -- "$path"; base64 -w0 -- "$path"; echo; fi
  index=$((index + 1))
done"#,
        words.join(" ")
    );
    let output = remote.run(Script::new(script)).await?;
    ensure!(output.status == 0, "cannot read files on {}: {}", remote.host(), output.stderr.trim());
    let parse = |line: &str| {
        let mut fields = line.splitn(3, ' ');
        let path = paths.get(fields.next()?.parse::<usize>().ok()?)?.clone();
        let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
        let text = String::from_utf8_lossy(&BASE64_STANDARD.decode(fields.next()?).ok()?).into_owned();
        Some((path, HostFile { mode, text }))
    };
    let files = output.text().lines().map(parse).collect::<Option<_>>();
    files.with_context(|| format!("{} garbled the files that it was asked for", remote.host()))
}

/// The named files below the PKI folder that exist and are not empty, by those names.
pub async fn read_pki(remote: &dyn Remote, names: &[&str]) -> Result<BTreeMap<String, Secret>> {
    let paths: Vec<String> = names.iter().map(|name| format!("{PKI_DIR}/{name}")).collect();
    let mut files = read(remote, &paths).await?;
    let found = names.iter().zip(&paths).filter_map(|(name, path)| Some(((*name).to_owned(), files.remove(path)?)));
    Ok(found.filter(|(_, file)| !file.text.is_empty()).map(|(name, file)| (name, Secret::new(file.text))).collect())
}
