//! Masks secrets in text, objects and findings before they are written or shown.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::secret::Secret;

/// Masking a shorter text everywhere would destroy the evidence, and show what the secret is.
const SHORTEST: usize = 4;
/// A Secret's values include user names and ports, so those need to be longer.
const SHORTEST_FOUND: usize = 6;

const SECRET_WORD: &str =
    r"(?:passw(?:or)?d|passphrase|[_-]pass|secret|token|credentials?|(?:api|access|secret|private)[_-]?key|key-data)";

/// In each, the group `secret` is masked.
static SHAPES: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    [
        r"(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?-----END [A-Z ]*PRIVATE KEY-----|[A-Za-z0-9+/=\s\\]*))",
        // The end of a key whose beginning was cut off with the older part of a log.
        r"(?P<secret>(?:[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z ]*PRIVATE KEY-----)",
        // A PEM key in base64, as kubeconfigs hold it. Certificates begin alike and are no loss.
        r"(?P<secret>LS0tLS1CRUdJTi[A-Za-z0-9+/=]{40,})",
        r"(?P<secret>eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)",
        r"(?P<secret>sha256~[A-Za-z0-9_-]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})",
        r#"(?i-u:authorization)[\\"']*[:=][ \\"'\[]*[A-Za-z]+ (?P<secret>[A-Za-z0-9._~+/=-]{4,})"#,
        r"Bearer (?P<secret>[A-Za-z0-9._~+/=-]{12,})",
        r#"://[^/\s:@"]*:(?P<secret>[^\s/"]+)@"#,
        r#""auth\\?": ?\\?"(?P<secret>[A-Za-z0-9+/=]{8,})"#,
        &format!(r#"--[a-z-]*{SECRET_WORD} +(?P<secret>[^\s"'\\-][^\s"'\\]*)"#),
    ]
    .iter()
    .map(|shape| Regex::new(shape).expect("a valid pattern"))
    .collect()
});

static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    let value =
        r#"\\"(?P<escaped>[^"\n]*?)\\"|"(?P<double>(?:[^"\\\n]|\\.)*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"']+)"#;
    Regex::new(&format!(r#"(?P<label>(?i-u:{SECRET_WORD}))[\\"']*(?P<sign> ?= ?|:[ \t]*)(?:{value})"#))
        .expect("a valid pattern")
});

static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i-u:{SECRET_WORD}|_pwd|_key)$")).expect("a valid pattern"));

/// Masks the secrets that it was told of, and whatever has the shape or the label of one.
#[derive(Clone, Default)]
pub struct Redactor {
    /// Longest first, so that one secret inside another leaves nothing behind.
    known: Vec<String>,
}

impl Redactor {
    /// Knows the inventory's secrets, and the values of the Secrets in its catalog's manifests.
    pub fn new(cluster: &Cluster) -> Self {
        let mut redactor = Self::default();
        for secret in cluster.secrets() {
            redactor.add(secret.expose());
        }
        for path in cluster.catalog.services.iter().flat_map(|service| &service.manifests) {
            redactor.learn_manifests(path);
        }
        redactor
    }

    /// Also masks `secret`, as it is and as JSON, base64 and URLs spell it.
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST {
            return;
        }
        let json = Value::from(secret).to_string();
        let in_url = secret.bytes().map(|byte| match byte {
            b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        });
        let base64 = STANDARD.encode(secret).trim_end_matches('=').to_owned();
        self.known.extend([secret.to_owned(), json[1..json.len() - 1].to_owned(), base64, in_url.collect()]);
        self.known.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        self.known.dedup();
    }

    /// Remembers the secrets in Kubernetes objects, so that a log which repeats one is masked too.
    pub fn learn(&mut self, value: &Value) {
        let mut found: Vec<String> = secret_variable(value).map(str::to_owned).into_iter().collect();
        if value["kind"] == "Secret" {
            let values = |key: &str| value[key].as_object().into_iter().flat_map(|map| map.values());
            found.extend(values("stringData").filter_map(Value::as_str).map(str::to_owned));
            let decoded = values("data").filter_map(|data| STANDARD.decode(data.as_str()?).ok());
            found.extend(decoded.filter_map(|bytes| String::from_utf8(bytes).ok()));
        }
        for secret in found.iter().filter(|secret| secret.len() >= SHORTEST_FOUND) {
            self.add(secret);
        }
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.learn(item)),
            Value::Object(map) => map.values().for_each(|item| self.learn(item)),
            _ => {}
        }
    }

    /// A manifest that cannot be read is reported by the step that applies it.
    fn learn_manifests(&mut self, path: &Path) {
        let in_folder = std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        for text in in_folder.chain([path.to_owned()]).filter_map(|file| crate::store::read_text(&file).ok()) {
            for document in serde_saphyr::from_multiple::<Value>(&text).unwrap_or_default() {
                self.learn(&document);
            }
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.known {
            if text.contains(secret) {
                text = text.replace(secret, Secret::MASK);
            }
        }
        for shape in SHAPES.iter() {
            if let Cow::Owned(masked) = shape.replace_all(&text, |found: &Captures| mask(found, found.name("secret"))) {
                text = masked;
            }
        }
        LABELLED.replace_all(&text, |found: &Captures| mask(found, labelled_secret(found))).into_owned()
    }

    /// Masks inside the strings, so that the document stays valid.
    pub fn value(&self, value: &mut Value) {
        if secret_variable(value).is_some() {
            value["value"] = Secret::MASK.into();
        }
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => {
                let mut follows_flag = false;
                for item in items {
                    let flag = item.as_str().filter(|word| word.starts_with('-'));
                    let names_secret = flag.is_some_and(|flag| !flag.contains('=') && SECRET_NAME.is_match(flag));
                    if follows_flag && flag.is_none() {
                        *item = Secret::MASK.into();
                    }
                    follows_flag = names_secret;
                    self.value(item);
                }
            }
            Value::Object(map) => {
                for (key, item) in map {
                    if item.is_string() && SECRET_NAME.is_match(key) {
                        *item = Secret::MASK.into();
                    }
                    self.value(item);
                }
            }
            _ => {}
        }
    }

    pub fn finding(&self, finding: Finding) -> Finding {
        Finding {
            message: self.text(&finding.message),
            evidence: finding.evidence.iter().map(|line| self.text(line)).collect(),
            fix: self.text(&finding.fix),
            consequences: finding.consequences.into_iter().map(|effect| self.finding(effect)).collect(),
            ..finding
        }
    }
}

/// The value of an environment variable or header whose name says that it is secret.
fn secret_variable(value: &Value) -> Option<&str> {
    let name = value.get("name")?.as_str()?;
    (SECRET_NAME.is_match(name) || name.eq_ignore_ascii_case("authorization")).then(|| value["value"].as_str())?
}

fn labelled_secret<'t>(found: &Captures<'t>) -> Option<regex::Match<'t>> {
    let quoted = ["escaped", "double", "single"].iter().find_map(|group| found.name(group));
    // Errors read "failed to fetch token: unexpected status", and the word after that colon is no secret.
    let is_prose = |word: &str| {
        let word = word.trim_end_matches([':', ',', '.']);
        let is_word = word.len() < 14 && word.chars().skip(1).all(|c| c.is_ascii_lowercase());
        is_word && found["sign"].starts_with(':') && !found["label"].to_ascii_lowercase().contains("pass")
    };
    quoted.or(found.name("bare").filter(|word| !is_prose(word.as_str()))).filter(|secret| !secret.is_empty())
}

fn mask(found: &Captures, secret: Option<regex::Match>) -> String {
    let whole = found.get_match();
    let mut text = whole.as_str().to_owned();
    if let Some(secret) = secret {
        text.replace_range(secret.start() - whole.start()..secret.end() - whole.start(), Secret::MASK);
    }
    text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn masks_whatever_is_labelled_or_shaped_as_a_secret() {
        for text in [
            "DB_PASSWORD=hunter2x next",
            "password: hunter2x",
            "ansible_ssh_pass = hunter2x",
            r#"{"token": "a hunter2x b"}"#,
            r#"msg="{\"client_secret\":\"hunter2x\"}""#,
            "apiKey='hunter2x'",
            "kubeadm join --token hunter2x.0123456789abcdef",
            "Authorization: Basic hunter2x",
            "postgres://app:hunter2x@db:5432/app",
            "eyJhbGciOiJSUzI1NiJ9.eyJhunter2xpc3Mi.c2ln",
            "-----BEGIN EC PRIVATE KEY-----\nhunter2x\n-----END EC PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\nhunter2x",
            "AAAA\nhunter2x\n-----END PRIVATE KEY-----",
        ] {
            let masked = Redactor::default().text(text);
            assert!(!masked.contains("hunter2x") && masked.contains(Secret::MASK), "{text} became {masked}");
        }
    }

    #[test]
    fn leaves_errors_about_secrets_readable() {
        for text in [
            r#"MountVolume.SetUp failed for volume "tls" : secret "serving-cert" not found"#,
            "failed to fetch anonymous token: unexpected status: 403",
            "--token-auth-file=/etc/tokens.csv --etcd-servers=https://m1:2379",
        ] {
            assert_eq!(Redactor::default().text(text), text);
        }
    }

    #[test]
    fn masks_a_known_secret_in_every_spelling() {
        let mut redactor = Redactor::default();
        redactor.add("p@ss\"word");
        let masked = redactor.text(r#"p@ss"word p@ss\"word cEBzcyJ3b3Jk p%40ss%22word"#);
        assert_eq!(masked, [Secret::MASK; 4].join(" "));
    }

    #[test]
    fn a_secret_from_an_object_is_masked_there_and_in_logs() {
        let mut pod = json!({"env": [{"name": "DB_PASSWORD", "value": "opensesame"}, {"name": "MODE", "value": "fast"}],
            "args": ["--api-key", "abracadabra", "--port", "80"]});
        let mut redactor = Redactor::default();
        redactor.learn(&pod);
        redactor.learn(&json!({"kind": "Secret", "data": {"a": "c3dvcmRmaXNo"}}));
        redactor.value(&mut pod);
        assert_eq!(
            pod["env"],
            json!([{"name": "DB_PASSWORD", "value": "********"}, {"name": "MODE", "value": "fast"}])
        );
        assert_eq!(pod["args"], json!(["--api-key", "********", "--port", "80"]));
        assert_eq!(redactor.text("tried opensesame and swordfish"), "tried ******** and ********");
    }
}
