//! The settings that evidence may show. Any other could be a secret, whatever it is called.

use std::sync::LazyLock;

use regex::Regex;

use super::shapes::names_a_secret;

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("a valid pattern")
}

const ADDRESS: &str = r"(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|localhost|[a-z0-9.-]+\.svc(?:\.[a-z.]+)?|\[::1?\])";

/// Under any name: switches, small numbers, sizes, durations, log levels, system paths and the cluster's addresses.
static BY_FORM: LazyLock<Regex> = LazyLock::new(|| {
    whole(&format!(
        r"|(?i-u:true|false|yes|no|on|off|none|auto|trace|debug|info|warn|warning|error|json|text|production|development)|[0-9]{{1,5}}(?:\.[0-9]{{1,3}})?(?:[mshd%]|ms|[KMGT]i?)?|/(?:etc|var|usr|run|tmp|opt|bin|sbin|dev|proc|sys)(?:/[\w.-]+)*/?|(?:[a-z]+://)?{ADDRESS}(?:[:/][0-9]{{1,5}})?/?|:[0-9]{{1,5}}|\$\([A-Z0-9_]+\)"
    ))
});

/// How a name ends, and the form that its value must then have.
static BY_NAME: LazyLock<[(Regex, Regex); 4]> = LazyLock::new(|| {
    let host = r"(?:[a-z]+://)?[a-z0-9.-]+(?::[0-9]{1,5})?/?";
    [
        ("host|hosts|hostname|domain|namespace|addr|address|server|servers|endpoint|endpoints|url", format!("{host}(?:,{host})*")),
        ("file|dir|path|config|kubeconfig", r"/[\w./-]*".to_owned()),
        ("image|repository|registry|tag|version|digest", r"[\w./:-]+(?:@sha256:[0-9a-f]+)?".to_owned()),
        (
            "gates|plugins|runtime.config|controllers|suites|mode|modes|level|policy|effect|operator|protocol|class|classname",
            r"[\w,./=*-]+".to_owned(),
        ),
    ]
    .map(|(names, form)| (whole(&format!("(?i:.*(?:{names}))")), whole(&form)))
});

static ANNOTATION: LazyLock<Regex> = LazyLock::new(|| {
    whole(
        r"installer/.*|olm\.(?:operatorGroup|operatorNamespace|targetNamespaces|providedAPIs)|meta\.helm\.sh/.*|(?:deployment|node|node\.alpha|pv|volume|volumes|volume\.beta|endpoints)\.kubernetes\.io/.*|deprecated\.daemonset\.template\.generation",
    )
});

pub(super) fn setting(name: &str, value: &str) -> bool {
    let fits = |(names, form): &(Regex, Regex)| names.is_match(name) && form.is_match(value);
    value.is_empty() || !names_a_secret(name) && (BY_FORM.is_match(value) || BY_NAME.iter().any(fits))
}

pub(super) fn annotation(key: &str) -> bool {
    ANNOTATION.is_match(key)
}

#[cfg(test)]
mod tests {
    use super::setting;

    #[test]
    fn only_what_cannot_be_a_secret_is_harmless() {
        for (name, value) in [
            ("--etcd-servers", "https://m1:2379,https://m2:2379"),
            ("X", "10.0.0.1:53"),
            ("--tls-key-file", "/tls/tls.key"),
            ("DB_HOST", "db"),
            ("pullPolicy", "Always"),
            ("limit", "512Mi"),
        ] {
            assert!(setting(name, value), "{name}");
        }
        for (name, value) in [
            ("PIN", "482139"),
            ("DB_PASSWORD", "1234"),
            ("LOGIN", "ci:1234"),
            ("HOOK_URL", "https://chat.example.com/T0/B0"),
            ("DATABASE_URL", "postgres://a:b@db"),
            ("X", "/a8Fk/2mQ"),
        ] {
            assert!(!setting(name, value), "{name}");
        }
    }
}
