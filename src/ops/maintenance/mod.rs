//! `installer maintain`: one host is taken out of service, given a command and a reboot, and seen to work again.

mod host_work;
mod peers;
mod recovery;

use std::sync::Arc;

use super::op::Nothing;
use super::{Op, Target};
use crate::event::Operation;
use crate::playbook::Maintaining;

pub(super) use peers::obstacles;

pub(super) fn op(target: Arc<Target>, part: Maintaining) -> Box<dyn Op> {
    let Operation::Maintain(task) = target.ctx.inputs.operation.clone() else { return Box::new(Nothing) };
    match part {
        Maintaining::Prepare => Box::new(host_work::Prepare { target, task }),
        Maintaining::Peers => Box::new(peers::Peers { target, task }),
        Maintaining::HandOver => Box::new(peers::HandOver { target, task }),
        Maintaining::Run => Box::new(host_work::Run { target, task }),
        Maintaining::Reboot => Box::new(host_work::Reboot { target, task }),
        Maintaining::Healthy => Box::new(recovery::Healthy { target, task }),
    }
}
