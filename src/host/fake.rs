//! For unit tests: a host whose files are in memory, and the API server on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::pki::Credential;
use crate::remote::{Output, Remote, RemoteError, Script, Stream};

#[derive(Default)]
pub struct World {
    /// Modes and texts, by path.
    pub files: BTreeMap<String, (u32, String)>,
    pub running: BTreeSet<String>,
    /// What a command that starts with these words prints.
    pub answers: Vec<(&'static str, &'static str)>,
    /// A command that starts with these words fails.
    pub failing: Option<&'static str>,
    pub commands: Vec<String>,
    /// The API's statuses and bodies, by method and path.
    pub api: BTreeMap<String, (u16, Value)>,
    /// The API requests other than GET, with their bodies.
    pub writes: Vec<(String, Value)>,
}

pub struct FakeHost {
    pub name: String,
    pub world: Arc<Mutex<World>>,
    pub api_certificate: Credential,
}

/// What a script that ran to its end has printed.
pub fn output(script: &Script, sections: &[(&str, &str)]) -> Output {
    let mark = script.text.lines().next().unwrap().trim_start_matches("REPLY_MARK=");
    let section = |(name, text): &(&str, &str)| {
        if name.is_empty() { (*text).to_owned() } else { format!("\x1e{mark}{name}\n{text}") }
    };
    Output {
        stdout: sections.iter().chain(&[("end", "")]).map(section).collect::<String>().into(),
        ..Output::default()
    }
}

#[async_trait]
impl Remote for FakeHost {
    fn host(&self) -> &str {
        &self.name
    }

    async fn run(&self, script: Script) -> Result<Output, RemoteError> {
        let line = Regex::new(r"(?m)^(?:(\w+)=\(?)?((?:(?:'[^']*'|\\')+ ?)*)(?:\)|2>/dev/null \|\| true)?$").unwrap();
        let (mut world, mut given) = (self.world.lock().unwrap(), BTreeMap::new());
        let mut sections = vec![(String::new(), String::new())];
        for found in line.captures_iter(&script.text) {
            let words = shlex::split(&found[2]).unwrap();
            if let Some(variable) = found.get(1) {
                given.insert(variable.as_str(), words);
                continue;
            }
            let command = words.join(" ");
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                [] | ["set", ..] => continue,
                ["section", name] => sections.push((name.to_owned(), String::new())),
                _ if world.failing.is_some_and(|start| command.starts_with(start)) => {
                    return Ok(Output { status: 1, stderr: "it went wrong".to_owned(), ..Output::default() });
                }
                ["write_files", ref paths @ ..] => {
                    for ((path, text), mode) in paths.iter().zip(&given["texts"]).zip(&given["modes"]) {
                        world.files.insert((*path).to_owned(), (u32::from_str_radix(mode, 8).unwrap(), text.clone()));
                    }
                }
                ["start_service", unit, _] => {
                    world.running.insert(unit.to_owned());
                    world.files.insert(super::stamp_of(unit), (0o644, format!("{}\n", given["inputs"][0])));
                }
                _ => sections
                    .last_mut()
                    .unwrap()
                    .1
                    .extend(world.answers.iter().filter(|it| command.starts_with(it.0)).map(|it| it.1)),
            }
            world.commands.push(command);
        }
        if given.contains_key("whole") {
            let (mut files, mut bytes) = (String::new(), String::new());
            for path in given["texts"].iter().chain(&given["digested"]) {
                let file = world.files.get(path);
                files += &file
                    .map_or(format!("absent 0 0 {path}\n"), |it| format!("text {:o} {} {path}\n", it.0, it.1.len()));
                bytes.extend(file.map(|it| it.1.as_str()));
            }
            files.extend(
                given["units"]
                    .iter()
                    .filter(|it| world.running.contains(*it))
                    .map(|it| format!("unit enabled active {it}\n")),
            );
            sections.extend([("files".to_owned(), files), ("bytes".to_owned(), bytes)]);
        }
        Ok(output(&script, &sections.iter().map(|(name, text)| (&**name, &**text)).collect::<Vec<_>>()))
    }

    async fn dial(&self, _: &str, _: u16, _: Duration) -> Result<Box<dyn Stream>, RemoteError> {
        let chain = vec![CertificateDer::from_pem_slice(self.api_certificate.cert.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(self.api_certificate.key.expose().as_bytes()).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config =
            config.with_safe_default_protocol_versions().unwrap().with_no_client_auth().with_single_cert(chain, key);
        let (acceptor, world) = (tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap())), self.world.clone());
        let (client, server) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move {
            let mut stream = BufReader::new(acceptor.accept(server).await?);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            stream.read_exact(&mut body).await?;
            let request = head.split(" HTTP/").next().unwrap().split('?').next().unwrap().to_owned();
            let (status, answer) = {
                let (mut world, is_read) = (world.lock().unwrap(), request.starts_with("GET"));
                world
                    .writes
                    .extend((!is_read).then(|| (request.clone(), serde_json::from_slice(&body).unwrap_or_default())));
                world.api.get(&request).cloned().unwrap_or((if is_read { 404 } else { 200 }, json!({})))
            };
            let answer = answer.to_string();
            stream
                .write_all(format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n{answer}", answer.len()).as_bytes())
                .await?;
            stream.shutdown().await
        });
        Ok(Box::new(client))
    }

    async fn close(&self) {}
}
