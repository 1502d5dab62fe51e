use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::{Cluster, PLATFORM};

pub fn a_user_can_do_what_the_role_allows_and_no_more(cluster: &Cluster) {
    let issued = cluster.lab.installer(&["kubeconfig", "-i", PLATFORM, "--user", "builder", "--group", "developers"]);
    cluster.files.write("builder.conf", issued.text());
    let kubectl = |arguments| cluster.seat(&format!("kubectl --kubeconfig builder.conf {arguments}"));
    kubectl("-n team create configmap mine").ok();
    for beyond in
        ["-n hello get pods", "get nodes", "-n team create rolebinding more --clusterrole admin --user builder"]
    {
        let run = kubectl(beyond).exits(1);
        assert!(run.stderr.to_lowercase().contains("forbidden"), "{run}");
    }
}

/// Two OpenID issuers, the second at `/partner`: a key, and their documents on a web server behind the router.
pub struct Provider(EcdsaKeyPair);

impl Provider {
    pub const ISSUER: &str = "https://id.apps.lab.test";

    pub fn start(cluster: &Cluster) -> Self {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let [x, y] = [x, y].map(|half| BASE64_URL_SAFE_NO_PAD.encode(half));
        let keys = json!({"keys": [{"kty": "EC", "crv": "P-256", "alg": "ES256", "x": x, "y": y}]});
        let discovery = |path: &str| {
            let issuer = format!("{}{path}", Self::ISSUER);
            let document = json!({"issuer": issuer, "jwks_uri": format!("{}/keys", Self::ISSUER)});
            format!("mkdir -p .{path}/.well-known; echo '{document}' >.{path}/.well-known/openid-configuration")
        };
        let serve = format!("cd /tmp; {}; {}; echo '{keys}' >keys; httpd -f", discovery(""), discovery("/partner"));
        let script = format!(
            "kubectl run id --image docker.io/library/busybox:1.37.0 --port 80 --expose --command -- sh -c {}
            kubectl create ingress id --rule 'id.apps.lab.test/*=id:80'",
            installer::text::quote(serve)
        );
        cluster.seat(&script).ok();
        Self(key)
    }

    pub fn token(&self, path: &str, audience: &str, group: &str) -> String {
        let part = |value: Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
        let claims = json!({"iss": format!("{}{path}", Self::ISSUER), "aud": audience, "sub": "reader", "teams": [group], "exp": 1u64 << 32});
        let signed = format!("{}.{}", part(json!({"alg": "ES256"})), part(claims));
        let signature = self.0.sign(&aws_lc_rs::rand::SystemRandom::new(), signed.as_bytes()).unwrap();
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }
}
