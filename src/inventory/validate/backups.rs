//! The scheduled backups.

use super::{names, s3};
use crate::cluster::Cluster;
use crate::inventory::draft::Problems;
use crate::store::PublicKey;

pub fn check(cluster: &mut Cluster, problems: &mut Problems) {
    let backups = &mut cluster.backups;
    backups.s3.iter().for_each(|bucket| s3::check(bucket, "backups.s3", problems));
    if let Some(directory) = &backups.directory {
        if backups.s3.is_some() {
            problems.bad_value("backups.directory", "cannot be used with `backups.s3`", "Take one of them out.");
        } else if !names::is_plain_directory(directory) || directory.trim_matches('/').is_empty() {
            problems.bad_value("backups.directory", "cannot be used", "Write a path such as \"/mnt/backups\".");
        }
    }
    let key_fix = "Give a key as `age-keygen -y` prints it, or as it stands in a `.pub` file.";
    match (backups.are_scheduled(), backups.recipients.is_empty()) {
        (true, true) => problems.bad_value("backups.recipients", "is empty, and backups are always encrypted", key_fix),
        (false, false) => {
            let fix = "Set `backups.directory` or `[backups.s3]`.";
            problems.bad_value("backups.recipients", "is set, but the backups have nowhere to go", fix);
        }
        _ => {}
    }
    for (index, text) in backups.recipients.iter_mut().enumerate() {
        *text = text.trim().to_owned();
        let why = match PublicKey::parse(text) {
            Ok(key) if key.is_post_quantum() => "the `age` of the hosts' distributions has no post-quantum keys".into(),
            Ok(_) => continue,
            Err(error) => error.to_string(),
        };
        problems.bad_value(&format!("backups.recipients.{index}"), format!("cannot be used: {why}"), key_fix);
    }
}
