//! A bucket.

use super::certificates::authority;
use super::names;
use crate::cluster::S3;
use crate::inventory::draft::Problems;

pub fn check(s3: &S3, path: &str, problems: &mut Problems) {
    let rules = [
        ("bucket", names::is_directory_name(&s3.bucket), "Write the bucket's name alone."),
        ("region", s3.region.iter().all(|it| names::is_directory_name(it)), "Write a region such as \"eu-west-1\"."),
        (
            "endpoint",
            s3.endpoint.iter().all(|it| names::is_http_url(it) && !it.contains('@')),
            "Write a URL without a login, such as \"https://s3.example.com\".",
        ),
        (
            "directory",
            s3.directory.iter().all(|it| names::is_plain_directory(it)),
            "Write a path such as \"/registry\".",
        ),
        (
            "access_key",
            s3.access_key.is_some() == s3.secret_key.is_some(),
            "Give both `access_key` and `secret_key`, or neither.",
        ),
    ];
    for (key, _, fix) in rules.into_iter().filter(|(_, holds, _)| !holds) {
        problems.bad_value(&format!("{path}.{key}"), "cannot be used", fix);
    }
    authority(s3.ca.as_deref(), &format!("{path}.ca"), problems);
}
