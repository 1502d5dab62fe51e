//! Reads small files from a host, several in one round trip.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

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
    // A line for each file that exists, an empty one, and then the files' bytes.
    let script = format!(
        r#"set -e; found=()
for path in {}; do [[ ! -f $path ]] || found+=("$path"); done
if ((${{#found[@]}})); then stat -Lc '%a %s %n' -- "${{found[@]}}"; echo; exec cat -- "${{found[@]}}"; fi"#,
        words.join(" ")
    );
    let output = remote.run(Script::new(script)).await?;
    ensure!(output.status == 0, "cannot read files on {}: {}", remote.host(), output.stderr.trim());
    split(&output.stdout).with_context(|| format!("files on {} changed while they were read", remote.host()))
}

fn split(bytes: &[u8]) -> Option<BTreeMap<String, HostFile>> {
    let Some(end) = bytes.windows(2).position(|pair| pair == b"\n\n") else {
        return bytes.is_empty().then(BTreeMap::new);
    };
    let (mut files, mut rest) = (BTreeMap::new(), &bytes[end + 2..]);
    for line in str::from_utf8(&bytes[..end]).ok()?.lines() {
        let mut fields = line.splitn(3, ' ');
        let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
        let text = String::from_utf8_lossy(rest.split_off(..fields.next()?.parse::<usize>().ok()?)?).into_owned();
        files.insert(fields.next()?.to_owned(), HostFile { mode, text });
    }
    rest.is_empty().then_some(files)
}

/// The named files below the PKI folder that exist and are not empty, by those names.
pub async fn read_pki(remote: &dyn Remote, names: &[&str]) -> Result<BTreeMap<String, Secret>> {
    let paths: Vec<String> = names.iter().map(|name| format!("{PKI_DIR}/{name}")).collect();
    let mut files = read(remote, &paths).await?;
    let found = names.iter().zip(&paths).filter_map(|(name, path)| Some(((*name).to_owned(), files.remove(path)?)));
    Ok(found.filter(|(_, file)| !file.text.is_empty()).map(|(name, file)| (name, Secret::new(file.text))).collect())
}
