//! The two installers that are compared.

use crate::support::{Lab, Running};

pub const OURS: &str = "installer";
pub const RELEASED: &str = "released";

/// Names and programs. The release is left out unless `INSTALLER_RELEASED` names its binary.
pub fn sides() -> Vec<(&'static str, String)> {
    let released = std::env::var("INSTALLER_RELEASED").ok().map(|program| (RELEASED, program));
    released.into_iter().chain([(OURS, OURS.to_owned())]).collect()
}

pub fn start(lab: &Lab, program: &str, arguments: &[&str]) -> Running {
    Running::start(&mut lab.seat_command(&[&[program], arguments, &["--output", "json"]].concat()))
}
