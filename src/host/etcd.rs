//! What only `etcdctl` on a member can do.

use std::path::PathBuf;

use anyhow::Result;

use super::client::HostClient;
use super::edit::{Edit, unguarded};
use crate::cluster::paths::PKI_DIR;
use crate::remote::Input;

pub struct EtcdRestore {
    /// On this machine.
    pub snapshot: PathBuf,
    pub data_dir: String,
    pub wal_dir: String,
    /// It names the restore.
    pub began: i64,
    /// The revision that the restored data is to have.
    pub revision: i64,
    /// `etcdutl` or `etcdctl`.
    pub program: &'static str,
    /// Flags of its `snapshot restore`.
    pub flags: Vec<String>,
}

impl HostClient {
    pub async fn etcdctl(&self, arguments: &[&str]) -> Result<()> {
        let etcdctl = ["etcdctl", "--endpoints=https://127.0.0.1:2379", "--command-timeout=10m"];
        let login = ["--cacert=ca.crt", "--cert=healthcheck-client.crt", "--key=healthcheck-client.key"];
        let edit = Edit::new("run etcdctl").command(["cd", &format!("{PKI_DIR}/etcd")]);
        self.apply(edit.command([&etcdctl, &login, arguments].concat())).await
    }
}

impl Edit {
    /// Replaces the member's data, and keeps what it had beside it.
    pub fn restoring_etcd(restore: EtcdRestore) -> Self {
        let call =
            unguarded("restore etcd's data").input(Input::file(restore.snapshot)).set_list("options", restore.flags);
        let call = call.set("data", restore.data_dir).set("wal", restore.wal_dir).set("program", restore.program);
        Self(call.set("began", restore.began).set("revision", restore.revision).script(include_str!("sh/etcd.sh")))
    }
}
