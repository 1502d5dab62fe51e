//! Users, their roles and where they log in.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who may log in, and what they may do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    /// Taking a user or a binding out revokes it at the next `apply`.
    pub bindings: Vec<Binding>,
    pub openid: Vec<OpenId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// A ClusterRole, such as `view`, `edit`, `admin` or `cluster-admin`.
    pub role: String,
    #[serde(default)]
    pub users: Vec<String>,
    #[serde(default)]
    pub groups: Vec<String>,
    /// The namespace in which the role holds. It is created. The default is the whole cluster.
    #[serde(default)]
    pub namespace: Option<String>,
}

/// An OpenID Connect provider whose ID tokens the API accepts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenId {
    /// The HTTPS URL that is its tokens' `iss`.
    pub issuer: String,
    /// The audience that a token must name.
    pub client_id: String,
    /// A PEM file with the provider's CA, where the masters do not trust it already.
    #[serde(default)]
    pub ca: Option<PathBuf>,
    /// The claim that names the user. The default is `sub`.
    #[serde(default)]
    pub username_claim: Option<String>,
    /// The claim that lists the user's groups.
    #[serde(default)]
    pub groups_claim: Option<String>,
    /// What is put before its users' and groups' names. The default is `oidc:`.
    #[serde(default)]
    pub prefix: Option<String>,
}
