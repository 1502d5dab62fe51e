//! A host that has been given up on.

use std::time::Duration;

use async_trait::async_trait;

use super::{Output, Remote, RemoteError, Result, Script, Stream};

pub struct Lost(pub RemoteError);

#[async_trait]
impl Remote for Lost {
    fn host(&self) -> &str {
        &self.0.host
    }

    async fn run(&self, _: Script) -> Result<Output> {
        Err(self.0.clone())
    }

    async fn dial(&self, _: &str, _: u16, _: Duration) -> Result<Box<dyn Stream>> {
        Err(self.0.clone())
    }

    async fn close(&self) {}
}
