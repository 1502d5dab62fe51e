//! The evidence asks each thing once, while the hosts are busy with everything else that is asked of them. Where a proof
//! got an answer at the same time, a failure in the evidence says nothing about the cluster.

use crate::diagnose::observations::Host;

/// What was proven to answer on one host.
#[derive(Clone, Copy)]
pub enum Answered {
    EtcdMember,
    ApiServer,
    /// The API endpoint, dialled from the host.
    Endpoint,
}

impl Answered {
    pub(super) fn overrule(self, host: &mut Host) {
        host.unreachable = None;
        let outcome = match self {
            Self::EtcdMember => host.etcd.as_mut().map(|etcd| &mut etcd.health),
            Self::ApiServer => host.api_server.as_mut(),
            Self::Endpoint => host.endpoint.as_mut().map(|endpoint| &mut endpoint.connects),
        };
        if let Some(outcome) = outcome {
            *outcome = Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::observations::{Endpoint, Etcd};

    #[test]
    fn an_answer_overrules_the_time_out_of_the_same_thing_alone() {
        let late = || Err("no answer within 5 s".to_owned());
        let works_after = |answered: Answered| {
            let mut host = Host {
                etcd: Some(Etcd { cluster_id: None, health: late(), alarms: Vec::new() }),
                api_server: Some(late()),
                endpoint: Some(Endpoint { name: "api".into(), port: 443, addresses: Vec::new(), connects: late() }),
                ..Host::default()
            };
            answered.overrule(&mut host);
            [host.etcd.unwrap().health, host.api_server.unwrap(), host.endpoint.unwrap().connects].map(|it| it.is_ok())
        };
        assert_eq!(works_after(Answered::EtcdMember), [true, false, false]);
        assert_eq!(works_after(Answered::ApiServer), [false, true, false]);
        assert_eq!(works_after(Answered::Endpoint), [false, false, true]);
    }
}
