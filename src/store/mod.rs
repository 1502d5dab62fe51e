//! The operator's state folder. It holds history only: losing it loses nothing that a cluster needs.

use std::path::PathBuf;

fn xdg(variable: &str, fallback: &str) -> PathBuf {
    let base = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    base.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(fallback)).join("installer")
}

pub fn default_state_dir() -> PathBuf {
    xdg("XDG_STATE_HOME", ".local/state")
}

/// Holds what can be fetched or built again.
pub fn cache_dir() -> PathBuf {
    xdg("XDG_CACHE_HOME", ".cache")
}
