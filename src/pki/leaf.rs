//! What a certificate must say, and how long it lasts.

use std::collections::BTreeSet;
use std::time::Duration;

/// Of a user's certificate.
pub const LEAF_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
/// As long as a CA's: no agent runs on the hosts that could renew it.
pub const COMPONENT_LIFETIME: Duration = Duration::from_secs(3650 * 24 * 3600);
/// Apple's systems accept no server certificate of more than 825 days, whoever has signed it.
pub const ROUTER_LIFETIME: Duration = Duration::from_secs(820 * 24 * 3600);

#[derive(Clone, Debug, Default)]
pub struct Leaf {
    /// The common name.
    pub user: String,
    /// The organisation.
    pub group: Option<String>,
    /// The names and addresses that it serves.
    pub names: BTreeSet<String>,
    pub client: bool,
}

impl Leaf {
    pub fn client(user: impl Into<String>, group: Option<&str>) -> Self {
        Self { user: user.into(), group: group.map(str::to_owned), client: true, ..Self::default() }
    }

    pub fn server(user: impl Into<String>, names: impl IntoIterator<Item = String>) -> Self {
        Self { user: user.into(), names: names.into_iter().collect(), ..Self::default() }
    }
}
