//! Which master's answer counts, and which refusals are asked again.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::http::Response;
use super::{items, text_at};
use crate::event::{Concern, Failure};
use crate::remote::RemoteError;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Asks the masters in turn, from the preferred one on, and again for as long as the best answer is "later".
/// `send` must be safe to repeat.
pub(super) async fn ask<F: Future<Output = Result<Response>>>(
    masters: usize,
    preferred: &AtomicUsize,
    patience: Duration,
    send: impl Fn(usize) -> F,
) -> Result<Response> {
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        let first = preferred.load(Ordering::Relaxed);
        let (mut failures, mut postponed) = (Vec::new(), None);
        for index in (0..masters).map(|offset| (first + offset) % masters) {
            match send(index).await {
                Ok(response) if says_later(&response) => postponed = Some(response),
                Ok(response) => {
                    preferred.store(index, Ordering::Relaxed);
                    return Ok(response);
                }
                Err(error) => failures.push(error),
            }
        }
        match postponed {
            None => return Err(silence(failures)),
            Some(response) if began.elapsed() + pause > patience => return Ok(response),
            Some(_) => sleep(pause).await,
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// A server says so while it starts or stops, when it is overloaded, and while a new kind's cache fills.
fn says_later(response: &Response) -> bool {
    let status = || serde_json::from_slice::<Value>(&response.body).unwrap_or_default();
    match response.status {
        // A disruption budget refuses with the same code, and is the drain's to wait for.
        429 => !items(&status(), "/details/causes").iter().any(|cause| cause["reason"] == "DisruptionBudget"),
        500.. => {
            let status = status();
            status["details"]["retryAfterSeconds"].as_u64() > Some(0)
                || text_at(&status, "/message").contains("etcdserver: leader changed")
        }
        _ => false,
    }
}

/// A lost SSH connection stays the cause, so that the step waits for it to come back.
fn silence(mut failures: Vec<anyhow::Error>) -> anyhow::Error {
    let is_lost = |error: &anyhow::Error| error.downcast_ref().is_some_and(RemoteError::is_passing);
    let hosts =
        failures.iter().filter_map(|error| Some(Concern::Host(error.downcast_ref::<RemoteError>()?.host.clone())));
    let concerns: Vec<Concern> = hosts.chain([Concern::ControlPlane]).collect();
    let lost = failures.iter().position(is_lost).map(|index| failures.remove(index));
    let others = failures.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("; ");
    let message = format!("no API server answers{}{others}", if others.is_empty() { "" } else { ": " });
    let message = Failure::new(message).about(concerns);
    match lost {
        Some(cause) => cause.context(message),
        None => anyhow!(message),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::remote::ErrorKind;

    const FILLING: (u16, &str) =
        (429, r#"{"message":"storage is (re)initializing","details":{"retryAfterSeconds":1}}"#);
    const FINE: (u16, &str) = (200, "{}");

    /// The final status, and the masters that were asked.
    async fn outcome(masters: usize, answers: &[(u16, &'static str)]) -> (u16, Vec<usize>) {
        let asked = &Mutex::new(Vec::new());
        let send = |master| async move {
            let mut asked = asked.lock().unwrap();
            let (status, body) = answers[asked.len()];
            asked.push(master);
            Ok(Response { status, location: None, body: body.into() })
        };
        let status = ask(masters, &AtomicUsize::new(0), Duration::MAX, send).await.unwrap().status;
        (status, asked.lock().unwrap().clone())
    }

    #[tokio::test]
    async fn an_answer_of_later_is_asked_again_and_first_of_the_other_masters() {
        for later in [
            FILLING,
            (429, "The apiserver is shutting down, please try again later."),
            (503, r#"{"details":{"retryAfterSeconds":5}}"#),
            (500, r#"{"message":"etcdserver: leader changed"}"#),
        ] {
            assert_eq!(outcome(1, &[later, later, FINE]).await, (200, vec![0, 0, 0]));
            assert_eq!(outcome(2, &[later, FINE]).await, (200, vec![0, 1]));
        }
        let for_ever = |_| async { Ok(Response { status: FILLING.0, location: None, body: FILLING.1.into() }) };
        assert_eq!(ask(1, &AtomicUsize::new(0), FIRST_PAUSE * 2, for_ever).await.unwrap().status, 429);
    }

    #[tokio::test]
    async fn any_other_refusal_stands() {
        for refusal in [
            (429, r#"{"details":{"causes":[{"reason":"DisruptionBudget"}],"retryAfterSeconds":10}}"#),
            (503, "service unavailable"),
            (500, "[-]etcd failed"),
            (404, "{}"),
        ] {
            assert_eq!(outcome(3, &[refusal, FINE]).await, (refusal.0, vec![0]));
        }
    }

    #[test]
    fn only_a_lost_connection_is_worth_waiting_for() {
        for (kind, passes) in [(ErrorKind::Connect, true), (ErrorKind::Dial, false)] {
            let failure = RemoteError { host: "m1".into(), kind, message: "refused".into(), fix: None };
            let expected = format!("no API server answers: {failure}");
            let error = silence(vec![failure.into()]);
            assert_eq!(format!("{error:#}"), expected);
            assert_eq!(error.chain().any(|cause| cause.is::<RemoteError>()), passes);
        }
    }
}
