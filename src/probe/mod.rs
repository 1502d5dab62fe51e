//! Reading hosts. Nothing here changes one, and "could not read" is a value.

mod collect;
mod evidence;
pub mod facts;
mod script;

pub use collect::{Options, collect};
pub use evidence::*;
pub use facts::{Facts, Firewall, OsFamily, Survey, facts, survey};
