//! Running scripts on hosts, and opening connections from them.
//!
//! From the bottom up: `settings` says how to reach a host, `link` keeps a `connection` to it, `pool`
//! keeps root `shell`s on that connection, and `machine` is the [`Remote`] made of them.

mod channel;
mod connection;
mod elevate;
mod error;
mod identity;
mod interface;
mod known_hosts;
mod link;
mod local;
mod login;
mod machine;
mod pool;
mod prompt;
mod refusal;
mod settings;
mod shell;
mod ssh_config;
mod transport;
mod trust;

use std::sync::Arc;

use crate::cluster::{Cluster, Host};

pub use error::{ErrorKind, RemoteError};
pub use interface::{Input, OVERLOAD_FACTOR, Output, Remote, Script, Stream};
pub use prompt::{Prompter, Question};
pub use settings::ConnectOptions;

/// What the connections of one command share, such as the operator's answers.
#[derive(Clone)]
pub struct Connector(Arc<link::Shared>);

impl Connector {
    pub fn new(options: &ConnectOptions) -> Self {
        Self(Arc::new(link::Shared::new(options)))
    }

    /// Connects to nothing yet.
    pub fn remote(&self, cluster: &Cluster, host: &Host) -> Arc<dyn Remote> {
        let target = settings::Target { name: host.name.clone(), address: host.address, ssh: cluster.ssh_for(host) };
        Arc::new(machine::Machine::new(target, &self.0))
    }

    /// When the operator was last asked for a password or about a host key.
    pub fn last_prompt(&self) -> Option<std::time::Instant> {
        self.0.operator.last_prompt()
    }
}
