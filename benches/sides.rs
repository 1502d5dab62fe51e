//! The two installers that are compared.

use crate::support::{Lab, Running};

pub const OURS: &str = "installer";
pub const RELEASED: &str = "released";

/// The release is left out unless `INSTALLER_RELEASED` names its binary.
pub fn sides() -> Vec<&'static str> {
    std::env::var_os("INSTALLER_RELEASED").map(|_| RELEASED).into_iter().chain([OURS]).collect()
}

pub fn start(lab: &Lab, side: &str, arguments: &[&str]) -> Running {
    let arguments = [arguments, &["--output", "json"]].concat();
    if side == OURS {
        return lab.spawn(&arguments);
    }
    // The lab's settings end by turning off add-ons that the release does not know.
    let script = r#"sed '/^.hosted.network-policy/,$d' "$INSTALLER_SETTINGS" >"$INSTALLER_SETTINGS.released.toml"
        INSTALLER_SETTINGS=$INSTALLER_SETTINGS.released.toml exec "$0" "$@""#;
    let program = std::env::var("INSTALLER_RELEASED").unwrap();
    Running::start(&mut lab.seat_command(&[&["sh", "-c", script, &program], &arguments[..]].concat()))
}
