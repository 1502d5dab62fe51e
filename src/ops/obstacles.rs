//! What only a running cluster can say against an operation. It changes nothing.

use std::sync::Arc;

use super::{RunContext, lifecycle, maintenance, rotation};
use crate::finding::Finding;

pub async fn obstacles(ctx: &Arc<RunContext>) -> Vec<Finding> {
    let (general, of_hosts, of_keys) =
        tokio::join!(lifecycle::obstacles(ctx), maintenance::obstacles(ctx), rotation::obstacles(ctx));
    [general, of_hosts, of_keys].concat()
}
