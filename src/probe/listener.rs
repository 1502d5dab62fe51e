//! Stand-ins for servers that are not installed yet: a transient unit that answers with the host's name
//! and expires by itself.

use std::collections::BTreeSet;
use std::time::Duration;

use super::facts::Socket;
use super::tcp::Reach;
use crate::host::{Call, Reply};
use crate::secret::nonce;

const UNIT_PREFIX: &str = "installer-preflight-";

#[derive(Clone, Debug)]
pub(super) struct Listener {
    pub unit: String,
    pub tcp: BTreeSet<u16>,
    pub udp: Option<u16>,
}

/// Whether a socket is that of a preflight, which the next one ends.
pub fn is_listener(socket: &Socket) -> bool {
    socket.unit.as_ref().is_some_and(|unit| unit.starts_with(UNIT_PREFIX))
}

/// The host whose listener answered.
pub fn listener_behind(reach: &Reach) -> Option<&str> {
    match reach {
        Reach::Open(line) => line.strip_prefix("installer-preflight "),
        _ => None,
    }
}

impl Listener {
    pub fn new(tcp: BTreeSet<u16>, udp: Option<u16>) -> Self {
        Self { unit: format!("{UNIT_PREFIX}{}", nonce()), tcp, udp }
    }

    pub fn is_needed(&self) -> bool {
        !self.tcp.is_empty() || self.udp.is_some()
    }

    pub fn start(&self, host: &str, lifetime: Duration) -> Call {
        let ports: Vec<String> = self.tcp.iter().map(u16::to_string).collect();
        let call =
            self.given("start temporary listeners").set("prefix", UNIT_PREFIX).set("lifetime", lifetime.as_secs());
        let call = call.set("host", host).set("answer", include_str!("listener_answer.sh"));
        call.set("tcp_ports", ports.join(" ")).script(include_str!("listener_start.sh"))
    }

    /// Fails with the reason why it is not listening.
    pub fn started(&self, reply: &Reply) -> Result<(), String> {
        match reply.get("listener") {
            said if !self.is_needed() || said.lines().last() == Some("up") => Ok(()),
            "" => Err("the temporary listener did not open its ports".to_owned()),
            said => Err(format!("the temporary listener did not start: {said}")),
        }
    }

    pub fn stop(&self) -> Call {
        self.given("stop temporary listeners").script(include_str!("listener_stop.sh"))
    }

    /// Whether, when it was stopped, it had neither expired nor been replaced by another run's.
    pub fn was_alive(reply: &Reply) -> bool {
        reply.find("alive").is_some()
    }

    /// The hosts whose datagrams had arrived when it was stopped.
    pub fn senders(reply: &Reply) -> Option<BTreeSet<String>> {
        reply.find("datagrams").map(|text| text.lines().map(str::to_owned).collect())
    }

    fn given(&self, name: &'static str) -> Call {
        let udp_port = self.udp.map(|port| port.to_string()).unwrap_or_default();
        Call::new(name).set("unit", &self.unit).set("udp_port", udp_port)
    }
}
