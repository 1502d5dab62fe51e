//! The settings of a master's `backup.sh`.

use anyhow::Result;

use super::file::{File, HEADER};
use crate::cluster::S3;
use crate::cluster::paths::LAST_BACKUP;
use crate::digest::sha256_hex;
use crate::ops::{Target, proxy};
use crate::pki::{KEYRING, SHARED_FILES, read_certificates};
use crate::store::BACKUP_FORMAT;
use crate::text::quote;

pub const BACKUP_SCRIPT: &str = "/etc/installer/backup.sh";
const CA_FILE: &str = "/etc/installer/backup-ca.crt";

fn for_rclone(s3: &S3) -> Vec<(&'static str, Option<String>)> {
    let [id, secret] = [&s3.access_key, &s3.secret_key].map(|key| key.as_ref().map(|key| key.expose().to_owned()));
    vec![
        ("BUCKET", Some(format!("{}/{}", s3.bucket, s3.prefix()))),
        ("RCLONE_S3_PROVIDER", Some(if s3.endpoint.is_some() { "Other" } else { "AWS" }.to_owned())),
        ("RCLONE_S3_REGION", Some(s3.region().to_owned())),
        ("RCLONE_S3_ENDPOINT", s3.endpoint.clone()),
        ("RCLONE_S3_ENV_AUTH", Some(id.is_none().to_string())),
        ("RCLONE_S3_ACCESS_KEY_ID", id),
        ("RCLONE_S3_SECRET_ACCESS_KEY", secret),
        ("RCLONE_S3_SERVER_SIDE_ENCRYPTION", s3.encrypt.then(|| "AES256".to_owned())),
        // It would otherwise create a bucket whose name is misspelt.
        ("RCLONE_S3_NO_CHECK_BUCKET", Some("true".to_owned())),
        ("RCLONE_CA_CERT", s3.ca.as_ref().map(|_| CA_FILE.to_owned())),
    ]
}

pub fn files(target: &Target) -> Result<Vec<File>> {
    let (ctx, backups) = (&target.ctx, &target.ctx.cluster().backups);
    let own = [
        ("CLUSTER", ctx.pki.cluster_id()[..12].to_owned()),
        ("HOST", target.host()?.name.clone()),
        ("FORMAT", BACKUP_FORMAT.to_string()),
        ("KEYS", format!("{} {KEYRING}", SHARED_FILES.join(" "))),
        ("KEEP", backups.keep.to_string()),
        ("LAST_BACKUP", LAST_BACKUP.to_owned()),
        ("DIRECTORY", backups.directory.clone().unwrap_or_default()),
    ];
    let of_bucket = backups.s3.iter().flat_map(for_rclone).filter_map(|(name, value)| Some((name, value?)));
    let all = own.into_iter().chain(of_bucket).map(|(name, value)| (name.to_owned(), value));
    let lines = all
        .chain(proxy::variables(ctx.cluster(), &ctx.layout))
        .map(|(name, value)| format!("{name}={}\n", quote(value)));
    let ca = backups.s3.as_ref().and_then(|s3| s3.ca.as_deref()).map(read_certificates).transpose()?;
    let mut files = vec![
        File::secret("/etc/installer/backup.env", format!("{HEADER}{}", lines.collect::<String>())),
        File::public("/etc/installer/backup.recipients", format!("{HEADER}{}\n", backups.recipients.join("\n"))),
    ];
    files.extend(ca.map(|ca| File::public(CA_FILE, ca)));
    Ok(files)
}

/// Of where the backups go, and who can read them.
pub fn digest(target: &Target) -> String {
    let backups = &target.ctx.cluster().backups;
    let bucket = backups.s3.as_ref().map(for_rclone);
    sha256_hex(serde_json::json!([backups.directory, bucket, backups.recipients]).to_string())
}
