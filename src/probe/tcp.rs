//! Whether a host can reach TCP ports, many at once.

use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::host::{Call, HostClient};
use crate::remote::RemoteError;

/// Reads as plain HTTP, which a TLS server refuses at once. Any reaction shows that the packet arrived.
pub(super) const GREETING: &str = "GET /installer-preflight";
/// Long enough for a lost SYN to be sent again.
pub(super) const PATIENCE: Duration = Duration::from_millis(1500);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// An address, or a name that the host resolves.
    pub host: String,
    pub port: u16,
    /// How many bytes to send in one packet before waiting for a reaction. With 0 it only connects.
    pub bytes: u32,
}

impl Target {
    pub fn new(host: impl ToString, port: u16) -> Self {
        Self { host: host.to_string(), port, bytes: 0 }
    }

    pub(super) fn sending(self, bytes: u32) -> Self {
        Self { bytes, ..self }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    /// It connected. The text is the first line of the reaction to what was sent, if any.
    Open(String),
    /// It connected, but what was sent got no reaction.
    Silent,
    Refused,
    /// Packets are dropped.
    TimedOut,
    /// Such as `No route to host`.
    Failed(String),
}

impl Reach {
    pub fn connected(&self) -> bool {
        matches!(self, Self::Open(_) | Self::Silent)
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(_) => f.write_str("connected"),
            Self::Silent => f.write_str("connected, then no answer"),
            Self::Refused => f.write_str("connection refused"),
            Self::TimedOut => f.write_str("no answer (dropped)"),
            Self::Failed(reason) => f.write_str(&reason.to_lowercase()),
        }
    }
}

/// Dials every target at once, after running `before` in the same round trip. The outcomes are in the same order.
pub(super) async fn reach(
    before: Option<Call>,
    remote: &HostClient,
    targets: &[Target],
    patience: Duration,
) -> Result<Vec<Reach>, RemoteError> {
    let patience = patience + Duration::from_millis(5) * targets.len() as u32;
    let call = Call::new("try TCP ports").then(before).then(call(targets, patience));
    Ok(outcomes(remote.probe(call.timeout(patience + Duration::from_secs(15))).await?.get("tcp"), targets))
}

fn call(targets: &[Target], patience: Duration) -> Call {
    let targets =
        targets.iter().map(|Target { host, port, bytes }| format!("{} {port} {bytes}", host.replace(' ', "_")));
    let call = Call::new("").set("patience", patience.as_secs_f32()).set("greeting", GREETING);
    call.set_list("targets", targets).script(include_str!("tcp.sh"))
}

fn outcomes(output: &str, targets: &[Target]) -> Vec<Reach> {
    let mut outcomes = vec![Reach::TimedOut; targets.len()];
    for line in output.lines() {
        let mut words = line.splitn(3, ' ');
        let outcome = words.next().and_then(|index| outcomes.get_mut(index.parse::<usize>().ok()?));
        if let Some(outcome) = outcome {
            *outcome = match words.next() {
                Some("answered") => Reach::Open(words.next().unwrap_or_default().trim().to_owned()),
                _ => Reach::Silent,
            };
        } else if let Some((path, reason)) = line.split_once("/dev/tcp/").and_then(|(_, rest)| rest.split_once(": ")) {
            let is_name = path.split('/').next().is_some_and(|host| host.parse::<IpAddr>().is_err());
            let failure = match reason {
                "Connection refused" => Reach::Refused,
                "Invalid argument" if is_name => Reach::Failed("The name does not resolve".to_owned()),
                _ => Reach::Failed(reason.to_owned()),
            };
            for (target, outcome) in targets.iter().zip(&mut outcomes) {
                if *outcome == Reach::TimedOut && path == format!("{}/{}", target.host, target.port) {
                    *outcome = failure.clone();
                }
            }
        }
    }
    outcomes
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn tells_an_answer_from_silence_and_refusal() {
        let [answering, silent, closed] = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let target = |listener: &TcpListener, bytes| {
            Target::new("127.0.0.1", listener.local_addr().unwrap().port()).sending(bytes)
        };
        let targets = [target(&answering, 1448), target(&silent, 64), target(&silent, 0), target(&closed, 0)];
        drop(closed);
        std::thread::spawn(move || {
            let (mut stream, _) = answering.accept().unwrap();
            let length = BufReader::new(&stream).read_line(&mut String::new()).unwrap();
            writeln!(stream, "got {length}").unwrap();
        });
        let output = call(&targets, PATIENCE).run_here();
        let expected = [Reach::Open("got 1448".into()), Reach::Silent, Reach::Open(String::new()), Reach::Refused];
        assert_eq!(outcomes(output.get("tcp"), &targets), expected);
    }
}
