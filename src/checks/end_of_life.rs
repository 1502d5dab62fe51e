//! Whether the cluster's Kubernetes still gets security fixes.

use crate::cluster::Cluster;
use crate::finding::{Finding, Id};
use crate::probe::Evidence;

pub(super) fn check(cluster: &Cluster, evidence: &Evidence) -> Vec<Finding> {
    let has_ended = |date: time::Date| date.midnight().assume_utc().unix_timestamp() < evidence.now;
    let release = cluster.release();
    if !has_ended(release.end_of_life) {
        return Vec::new();
    }
    let is_installed = evidence.survey.values().flatten().any(|facts| facts.record.is_some());
    let fix = match cluster.releases.kubernetes.values().rfind(|release| !has_ended(release.end_of_life)) {
        Some(it) if is_installed => {
            format!("Set `kubernetes.version = \"{}\"` and run `installer upgrade`.", it.minor())
        }
        Some(it) => format!("Set `kubernetes.version = \"{}\"`.", it.minor()),
        None => "Get a newer installer, or add a newer release with `site.releases`.".to_owned(),
    };
    let (minor, date) = (release.minor(), release.end_of_life);
    let message = format!("Kubernetes {minor} reached its end of life on {date}, and gets no more security fixes");
    vec![Finding::warning(Id::VersionEndOfLife, message).at(cluster.origins.of("kubernetes.version")).fix(fix)]
}

#[cfg(test)]
mod tests {
    use time::macros::datetime;

    use super::*;

    #[test]
    fn an_ended_version_is_told_the_newest_that_has_not() {
        let mut cluster = Cluster::default();
        cluster.kubernetes.version = "1.35.1".to_owned();
        let on =
            |day: time::OffsetDateTime| check(&cluster, &Evidence { now: day.unix_timestamp(), ..Evidence::default() });
        assert_eq!(on(datetime!(2027-02-27 12:00 UTC)), []);
        assert_eq!(on(datetime!(2027-03-01 0:00 UTC))[0].fix, "Set `kubernetes.version = \"1.36\"`.");
        assert!(on(datetime!(2040-01-01 0:00 UTC))[0].fix.starts_with("Get a newer installer"));
    }
}
