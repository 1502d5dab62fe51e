//! Bounds on the work that an inventory can ask for. `docs/ansible.md` states them.

use crate::finding::{Finding, Id, Location};

pub const HOSTS: usize = 50_000;
pub const GROUPS: usize = 10_000;
/// Memberships and variables of hosts, counted after ranges are expanded.
pub const ASSIGNMENTS: usize = 1_000_000;
/// Of lists and dictionaries, and of groups.
pub const NESTING: usize = 64;
/// What YAML aliases may add to one file, by [`Data::weight`](super::data::Data::weight).
pub const ALIAS_BYTES: usize = 16 << 20;
pub const LISTING_BYTES: usize = 256 << 20;
pub const JINJA_DEPTH: usize = 20;
pub const JINJA_BYTES: usize = 256 << 10;
pub const JINJA_ASSIGNMENTS: usize = 8;
pub const JINJA_STEPS_PER_VALUE: u64 = 200_000;
pub const JINJA_STEPS: u64 = 3_000_000;

pub fn exceeded(what: String, at: impl Into<Option<Location>>) -> Box<Finding> {
    let fix = "Look for a mistake here. `installer explain ansible` lists the limits.";
    Finding::error(Id::InventoryLimit, what).at(at).fix(fix).into()
}
