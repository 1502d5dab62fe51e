//! The table of `status`.

use indexmap::IndexMap;

use super::Printer;
use crate::engine::health::Health;
use crate::text::{count, list};

impl Printer {
    /// Hosts on which a component is in the same state share a row.
    pub fn health(&self, parts: &[Health]) {
        let mut alike: IndexMap<_, Vec<&str>> = IndexMap::new();
        for part in parts {
            let state = match (part.healthy, part.checked) {
                (false, _) => "unhealthy",
                (true, false) => "not checked",
                (true, true) => "healthy",
            };
            let version = part.version.as_deref().unwrap_or_default();
            alike.entry([&part.component, state, version, &part.detail]).or_default().push(&part.host);
        }
        let rows = alike.into_iter().map(|([component, state, version, detail], mut hosts)| {
            hosts.retain(|host| !host.is_empty());
            let hosts = match hosts.len() {
                many @ 2.. if state != "unhealthy" => count(many, "host"),
                _ => list(hosts, 2),
            };
            [component, &hosts, state, version, detail].map(str::to_owned)
        });
        self.table(["COMPONENT", "HOST", "STATE", "VERSION", "DETAIL"], rows);
    }
}
