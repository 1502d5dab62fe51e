//! The operator's lock on one host. Each request is one atomic step there.

use std::time::Duration;

use anyhow::{Context, Result};

use super::call::Call;
use super::client::HostClient;
use super::reply::Reply;
use super::transfer::SHARING_UNIT;
use crate::cluster::paths::{ARTIFACT_DIR, RUN_DIR};

const LEASE_SECONDS: u32 = 60;
const STEPS_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Clone, Copy)]
pub enum LockRequest<'a> {
    Peek,
    LookForSteps,
    AwaitSteps,
    /// Also from the holder with this token, who is known to be dead.
    Acquire(&'a str),
    Renew,
    Release,
}

#[derive(Debug, PartialEq)]
pub enum LockState {
    Free,
    /// Free, but never released.
    Lapsed,
    /// Commands of an earlier holder still run.
    Busy,
    Held {
        holder: String,
        seconds_left: u64,
    },
    /// Another holder has had it since this one.
    Lost,
}

impl HostClient {
    /// `holder` is one line that tells others who has the lock.
    pub async fn lock(&self, request: LockRequest<'_>, token: &str, holder: &str) -> Result<LockState> {
        let given = Call::new("").set("dir", RUN_DIR).set("LEASE", LEASE_SECONDS).set("store", ARTIFACT_DIR);
        let call = call(request, token, holder).after(given.set("sharing_unit", SHARING_UNIT));
        parse(&self.run(call).await?).context("the host's reply about its lock is unreadable")
    }
}

fn call(request: LockRequest<'_>, token: &str, holder: &str) -> Call {
    let (name, function, dead_token) = match request {
        LockRequest::Peek => ("read the lock", "peek", ""),
        LockRequest::LookForSteps => ("look for an earlier run's commands", "look_for_steps", ""),
        LockRequest::AwaitSteps => ("wait for an earlier run's commands", "await_steps", ""),
        LockRequest::Acquire(dead_token) => ("take the lock", "acquire", dead_token),
        LockRequest::Renew => ("renew the lock", "renew", ""),
        LockRequest::Release => ("release the lock", "release", ""),
    };
    let call = Call::new(name).set("TOKEN", token).set("DEAD_TOKEN", dead_token).set("HOLDER", holder);
    call.library(include_str!("sh/lock.sh")).command([function]).timeout(STEPS_TIMEOUT)
}

fn parse(reply: &Reply) -> Option<LockState> {
    Some(match reply.all().next()? {
        ("free", _) => LockState::Free,
        ("lapsed", _) => LockState::Lapsed,
        ("busy", _) => LockState::Busy,
        ("lost", _) => LockState::Lost,
        ("held", text) => {
            let (left, holder) = text.split_once(' ')?;
            LockState::Held { holder: holder.trim().to_owned(), seconds_left: left.parse().ok()? }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::LockRequest::{Acquire, Peek, Release, Renew};
    use super::LockState::{Free, Held, Lost};
    use super::*;

    #[test]
    fn an_unknown_reply_is_not_a_free_lock() {
        assert!(["", "free\n", "\x1eother\n"].iter().all(|text| parse(&Reply::parse(text.as_bytes(), "")).is_none()));
    }

    #[test]
    fn a_holder_learns_that_another_has_had_its_lock() {
        let dir = tempfile::tempdir().unwrap();
        let ask = |token: &str, lease: u32, request| {
            let given = Call::new("").set("dir", dir.path().display()).set("LEASE", lease);
            let given = given.set("store", dir.path().join("store").display()).set("sharing_unit", "absent-unit");
            parse(&call(request, token, "{}").after(given).run_here()).unwrap()
        };
        assert_eq!([ask("a", 0, Peek), ask("a", 0, Acquire(""))], [Free, Free]);
        assert_eq!([ask("a", 0, Renew), ask("b", 600, Acquire(""))], [Free, Free]);
        assert!(matches!([ask("a", 0, Renew), ask("a", 0, Peek)], [Lost, Held { .. }]));
        assert_eq!([ask("b", 0, Release), ask("a", 0, Renew)], [Free, Lost]);
    }
}
