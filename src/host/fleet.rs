//! Every host of a cluster, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::client::HostClient;
use crate::cluster::Cluster;
use crate::remote::{ConnectOptions, Connector, ErrorKind, RemoteError};

#[derive(Clone, Default)]
pub struct Fleet {
    hosts: BTreeMap<String, HostClient>,
    connector: Option<Connector>,
}

impl Fleet {
    /// Connects to nothing yet.
    pub fn new(cluster: &Cluster, options: &ConnectOptions) -> Self {
        let connector = Connector::new(options);
        let hosts = Self::of(cluster.hosts.iter().map(|host| HostClient::new(connector.remote(cluster, host))));
        Self { connector: Some(connector), ..hosts }
    }

    pub fn of(hosts: impl IntoIterator<Item = HostClient>) -> Self {
        Self { hosts: hosts.into_iter().map(|host| (host.name().to_owned(), host)).collect(), connector: None }
    }

    /// Takes over the connections that `earlier` has made, so that the operator is asked for no password twice.
    pub fn reusing(mut self, earlier: &Self) -> Self {
        self.hosts.extend(earlier.hosts.clone());
        self
    }

    /// The same hosts, of which those with an error give it at once and are not tried again.
    pub fn without<'a>(&self, errors: impl IntoIterator<Item = &'a RemoteError>) -> Self {
        let mut fleet = self.clone();
        for error in errors {
            fleet.hosts.entry(error.host.clone()).and_modify(|host| host.remote = Err(error.clone()));
        }
        fleet
    }

    /// For the holder of the lock. What was read before it had the lock is forgotten.
    pub fn locked_with(&self, token: &str) -> Self {
        let mut fleet = self.clone();
        fleet.hosts.values_mut().for_each(|host| (host.lock_token, host.state) = (token.into(), Arc::default()));
        fleet
    }

    /// When the operator was last asked for a password or about a host key.
    pub fn last_prompt(&self) -> Option<std::time::Instant> {
        self.connector.as_ref()?.last_prompt()
    }

    pub fn get(&self, host: &str) -> Result<HostClient, RemoteError> {
        self.hosts.get(host).cloned().ok_or_else(|| RemoteError {
            host: host.to_owned(),
            kind: ErrorKind::Connect,
            message: "it is not in the inventory".to_owned(),
            fix: None,
        })
    }

    pub async fn close(&self) {
        futures::future::join_all(self.hosts.values().flat_map(|host| &host.remote).map(|remote| remote.close())).await;
    }
}
