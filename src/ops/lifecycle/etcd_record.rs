//! The record of etcd's cluster id and members, on each master and member. It outlives their data.

use std::slice::from_ref;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::etcd::roster;
use crate::cluster::paths::ETCD_RECORD;
use crate::cluster::record::EtcdRecord;
use crate::event::Change;
use crate::host::{Edit, Query};
use crate::kube::etcd::Etcd;
use crate::ops::{Op, Target};

pub struct RecordEtcd {
    target: Arc<Target>,
    text: String,
}

impl RecordEtcd {
    pub fn new(target: Arc<Target>) -> Self {
        Self { target, text: String::new() }
    }
}

#[async_trait]
impl Op for RecordEtcd {
    async fn observe(&mut self) -> Result<Vec<Change>> {
        let (target, ctx, path) = (&*self.target, &self.target.ctx, ETCD_RECORD.to_owned());
        let ask = async {
            let (host, members) = roster(ctx, "").await?;
            let voters = members.into_iter().filter(|member| !member.is_learner && !member.name.is_empty());
            anyhow::Ok(EtcdRecord {
                version: 1,
                cluster_id: format!("{:x}", Etcd { host: &host, tls: &ctx.etcd_tls }.cluster_id().await?),
                restored: ctx.restored(),
                members: voters.map(|member| (member.name, member.peer_urls.join(","))).collect(),
            })
        };
        let host = target.client()?;
        let (record, seen) = tokio::try_join!(ask, host.state(Query { texts: from_ref(&path), ..Query::default() }))?;
        self.text = serde_json::to_string_pretty(&record)? + "\n";
        let is_current = seen.text(&path) == Some(&self.text);
        Ok((!is_current).then(|| Change::new("record etcd's cluster id and members")).into_iter().collect())
    }

    async fn apply(&mut self) -> Result<()> {
        self.target
            .client()?
            .apply(Edit::new("record etcd's members").write([(ETCD_RECORD, self.text.as_str(), 0o644)]))
            .await
    }
}
