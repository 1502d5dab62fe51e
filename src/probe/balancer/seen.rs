//! What the probes saw of a balancer.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::probe::facts::Certificate;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Balancer {
    /// The masters were stood in for. Otherwise their API servers were sampled as they are.
    pub rehearsed: bool,
    pub backends: BTreeMap<String, Backend>,
    /// A certificate that is none of the masters'.
    pub foreign_certificate: Option<Certificate>,
    /// Why the last handshake with the endpoint failed, where it connected.
    pub handshake_error: Option<String>,
    /// Another port of the endpoint, which does lead to the masters.
    pub other_port: Option<u16>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Backend {
    /// A connection to the endpoint came out at this master.
    pub reached: bool,
    /// The connections that arrived at its stand-in, health checks among them: `tls`, `tcp`, `http` or `proxy-protocol`.
    pub visits: BTreeMap<String, u32>,
    /// How many seconds its stand-in answered.
    pub waited: f32,
}
