//! Where each setting was written.

use std::collections::HashMap;

use crate::finding::Location;

/// Locations by dotted path, such as `network.pods` or `hosts.3.address`. The empty path is the inventory.
#[derive(Clone, Debug, Default)]
pub struct Origins(HashMap<String, Location>);

impl Origins {
    pub fn insert(&mut self, path: impl Into<String>, location: Location) {
        self.0.insert(path.into(), location);
    }

    /// Whether the inventory has the setting, which otherwise has its default.
    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// Where the setting stands, or else the nearest table around it.
    pub fn of(&self, path: &str) -> Option<Location> {
        let mut path = path;
        loop {
            if let Some(location) = self.0.get(path) {
                return Some(location.clone());
            }
            if path.is_empty() {
                return None;
            }
            path = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        }
    }
}
