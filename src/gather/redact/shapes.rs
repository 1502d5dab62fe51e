//! Secrets that nobody has named, known in text by their form or by their label.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::secret::Secret;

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
        // With a slash, where what comes before that is no port.
        r#"://[^/\s:@"\[]*:(?P<secret>[0-9]*[^\s/"0-9][^\s"]*)@"#,
        r#"(?i-u:[?&](?:sig|signature|x-amz-signature|key|code))=(?P<secret>[^\s"&]+)"#,
        r#"\b[A-Z0-9_]*(?:PASS|SECRET|TOKEN)[A-Z0-9_]*=(?P<secret>[^\s"'\\/][^\s"']*)"#,
        // The kubelet prints a container's whole spec when it cannot start it.
        r"Command:\[(?P<secret>.*?)\],WorkingDir:",
        r"EnvVar\{Name:[^,]*,Value:(?P<secret>.*?),ValueFrom:",
        r#""auth\\?": ?\\?"(?P<secret>[A-Za-z0-9+/=]{8,})"#,
        &format!(r#"--[a-z-]*(?:{SECRET_WORD}|requirepass|masterauth) +(?P<secret>[^\s"'\\-][^\s"'\\]*)"#),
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

pub(super) fn names_a_secret(name: &str) -> bool {
    SECRET_NAME.is_match(name) || name.eq_ignore_ascii_case("authorization")
}

pub(super) fn masked(text: &str) -> String {
    let mut text = text.to_owned();
    for shape in SHAPES.iter() {
        if let Cow::Owned(masked) = shape.replace_all(&text, |found: &Captures| mask(found, found.name("secret"))) {
            text = masked;
        }
    }
    LABELLED.replace_all(&text, |found: &Captures| mask(found, labelled_secret(found))).into_owned()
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
            "postgres://app:a/hunter2x@db:5432/app",
            "SECRET_KEY_BASE=hunter2x DB_PASSWORD_2=hunter2x DBPASS=hunter2x",
            "redis-server --requirepass hunter2x",
            "GET https://files/a?sig=hunter2x&b=1",
            "container &Container{Command:[run hunter2x],Args:[hunter2x],WorkingDir:,Env:[]EnvVar{EnvVar{Name:A,Value:hunter2x,ValueFrom:nil,},}",
            "eyJhbGciOiJSUzI1NiJ9.eyJhunter2xpc3Mi.c2ln",
            "-----BEGIN EC PRIVATE KEY-----\nhunter2x\n-----END EC PRIVATE KEY-----",
            "-----BEGIN PRIVATE KEY-----\nhunter2x",
            "AAAA\nhunter2x\n-----END PRIVATE KEY-----",
        ] {
            let masked = super::masked(text);
            assert!(!masked.contains("hunter2x") && masked.contains(Secret::MASK), "{text} became {masked}");
        }
    }

    #[test]
    fn leaves_errors_about_secrets_readable() {
        for text in [
            r#"MountVolume.SetUp failed for volume "tls" : secret "serving-cert" not found"#,
            "failed to fetch anonymous token: unexpected status: 403",
            "failed to pull https://registry:5000/v2/app@sha256:0a1b: bypass=true",
            "--token-auth-file=/etc/tokens.csv --etcd-servers=https://m1:2379",
        ] {
            assert_eq!(masked(text), text);
        }
    }
}
