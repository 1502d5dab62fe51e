//! Sets `shared_inputs`, without which the tests that read `../shared` are reported as ignored.
//! In CI it is always set, so that they fail there if their input is absent.

use std::path::Path;

const SAMPLES: &str = "../shared/inventories";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared_inputs)");
    let is_present = Path::new(SAMPLES).is_dir();
    if is_present {
        println!("cargo::rerun-if-changed={SAMPLES}");
    } else {
        // Watching a path that is absent would rebuild every time. After adding the directory, `touch build.rs`.
        println!("cargo::rerun-if-changed=build.rs");
        println!("cargo::rerun-if-env-changed=CI");
    }
    if is_present || std::env::var_os("CI").is_some_and(|value| !value.is_empty()) {
        println!("cargo::rustc-cfg=shared_inputs");
    }
}
