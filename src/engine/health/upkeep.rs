//! What works today and will not tomorrow: certificates that run out, and snapshots or backups that are no longer taken.

use std::num::NonZeroU8;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use time::OffsetDateTime;

use super::Health;
use super::patience::Watch;
use crate::cluster::paths::{LAST_BACKUP, SNAPSHOT_DIR};
use crate::engine::certificates;
use crate::host::stamp_of;
use crate::ops::RunContext;
use crate::text::count;

/// As for `installer certs check`.
const LEAST_DAYS: i64 = 30;
const HOUR: u64 = 3600;

pub(super) async fn certificates(ctx: &RunContext, watch: &Watch<'_>) -> Vec<Health> {
    let now = OffsetDateTime::now_utc().unix_timestamp();
    let mut rows = Vec::new();
    for (host, facts) in ctx.survey.iter().filter_map(|(host, facts)| Some((host, facts.as_ref().ok()?))) {
        let held = facts.certificates.iter().filter(|(_, certificate)| certificate.is_readable());
        let ends = held.map(|(name, certificate)| (certificate.not_after - now, name.clone()));
        rows.extend(ends.min().map(|first| Health::of("certificates", host, expiry(first))));
    }
    // Where the API is down, its own row says so.
    let in_secrets = watch.within(certificates::in_secrets(ctx.cluster(), &ctx.fleet)).await;
    let ends = in_secrets.into_iter().flatten().flatten().map(|it| (it.expires.unix_timestamp() - now, it.name));
    rows.extend(ends.min().map(|first| Health::of("certificates", "(Secrets)", expiry(first))));
    rows
}

fn expiry((seconds_left, name): (i64, String)) -> Result<String> {
    let days = seconds_left / (24 * HOUR as i64);
    ensure!(seconds_left > 0, "{name} has expired: run `installer certs renew`");
    let command = if name.ends_with("ca.crt") { "rotate ca" } else { "certs renew" };
    ensure!(days >= LEAST_DAYS, "{name} expires in {}: run `installer {command}`", count(days as usize, "day"));
    Ok(format!("the first expires in {days} days"))
}

pub(super) async fn snapshots(ctx: &RunContext, watch: &Watch<'_>) -> Vec<Health> {
    let every = period(ctx.cluster().snapshots.every_hours);
    let members = ctx.topology.etcd.iter().filter(|(host, _)| ctx.survey.get(host).is_some_and(Result::is_ok));
    let rows = members.map(|(host, _)| async move {
        let ages = watch
            .within(ages(ctx, host, "etcd-snapshot", (SNAPSHOT_DIR, "scheduled-*.db")))
            .await
            .and_then(|ages| ages);
        Health::of(
            "snapshots",
            host,
            ages.and_then(|(newest, scheduled)| recent(newest, scheduled, every, "etcd-snapshot")),
        )
    });
    join_all(rows).await
}

/// One row, as any master's backup serves.
pub(super) async fn backups(ctx: &RunContext, watch: &Watch<'_>) -> Option<Health> {
    const UNIT: &str = "installer-backup";
    let settings = Some(&ctx.cluster().backups).filter(|backups| backups.are_scheduled())?;
    let place = LAST_BACKUP.rsplit_once('/').unwrap_or_default();
    let reads = ctx.topology.masters.iter().map(|(host, _)| watch.within(ages(ctx, host, UNIT, place)));
    let (newest, scheduled): (Vec<_>, Vec<_>) = join_all(reads).await.into_iter().flatten().flatten().unzip();
    let [newest, scheduled] = [newest, scheduled].map(|ages| ages.into_iter().flatten().min());
    Some(Health::of("backups", "", recent(newest, scheduled, period(settings.every_hours), UNIT)))
}

fn period(hours: NonZeroU8) -> Duration {
    Duration::from_secs(u64::from(hours.get()).min(24) * HOUR)
}

/// The age of the newest file that a timer has made, and that of the timer, by the host's own clock.
async fn ages(
    ctx: &RunContext,
    host: &str,
    unit: &str,
    place: (&str, &str),
) -> Result<(Option<Duration>, Option<Duration>)> {
    let (stamp, host) = (stamp_of(&format!("{unit}.timer")), ctx.fleet.get(host)?);
    let mut ages = host.list(&[stamp.rsplit_once('/').unwrap_or_default(), place]).await?;
    let scheduled = ages.remove(&stamp);
    Ok((ages.into_values().min(), scheduled))
}

/// One may be missed, as when the host was down at its minute.
fn recent(newest: Option<Duration>, scheduled: Option<Duration>, every: Duration, unit: &str) -> Result<String> {
    let said = match newest.map(|age| age.as_secs()) {
        None => "none has been taken yet".to_owned(),
        Some(age @ ..HOUR) => format!("the last is {} old", count((age / 60) as usize, "minute")),
        Some(age) => format!("the last is {} old", count((age / HOUR) as usize, "hour")),
    };
    let waited = newest.or(scheduled).context("none is scheduled: run `installer apply`")?;
    let (hours, limit) = (every.as_secs() / HOUR, every * 2 + Duration::from_secs(HOUR));
    ensure!(waited < limit, "{said}, and one is due every {hours} h: see `journalctl -u {unit}`");
    Ok(said)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_cluster_has_time_for_its_first_snapshot_and_an_old_one_may_miss_one() {
        let hours = |count: u64| Some(Duration::from_secs(count * HOUR));
        let of = |newest, scheduled| {
            recent(newest, scheduled, Duration::from_secs(6 * HOUR), "job").map_err(|it| it.to_string())
        };
        assert_eq!(of(None, hours(5)).unwrap(), "none has been taken yet");
        assert_eq!(of(hours(12), hours(900)).unwrap(), "the last is 12 hours old");
        assert!(of(hours(13), hours(0)).unwrap_err().starts_with("the last is 13 hours old, and one is due every 6 h"));
        assert!(of(None, hours(13)).is_err() && of(None, None).is_err());
    }

    #[test]
    fn a_certificate_is_unhealthy_in_its_last_thirty_days() {
        let with = |days: i64| expiry((days * 86400, "a.crt".into())).map_err(|error| error.to_string());
        assert_eq!(with(30).unwrap(), "the first expires in 30 days");
        assert!(with(29).unwrap_err().starts_with("a.crt expires in 29 days"));
        assert!(with(-1).unwrap_err().starts_with("a.crt has expired"));
    }
}
