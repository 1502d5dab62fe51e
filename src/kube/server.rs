//! One master's API server, and the connections to it that are kept between requests.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::http::{Connection, Request, Response};
use crate::host::HostClient;
use crate::sync::lock;

const MOST_IDLE: usize = 16;
/// Short, because a dead host costs a kept connection the request's whole time-out, and a new one only the dial's.
const KEPT_FOR: Duration = Duration::from_secs(2);

pub struct Server {
    pub master: HostClient,
    idle: Mutex<Vec<(Instant, Connection)>>,
}

impl Server {
    pub fn new(master: HostClient) -> Self {
        Self { master, idle: Mutex::default() }
    }

    /// Every request must be for the same server with the same TLS settings, and be safe to repeat.
    pub async fn send(&self, request: Request<'_>) -> Result<Response> {
        if let Some(kept) = self.take_idle() {
            match self.exchange(kept, request.clone()).await {
                // The other end may close a kept connection just as it is used again.
                Err(error) if error.is::<hyper::Error>() => {}
                answer => return answer,
            }
        }
        self.exchange(Connection::open(&self.master, &request).await?, request).await
    }

    async fn exchange(&self, mut connection: Connection, request: Request<'_>) -> Result<Response> {
        let response = connection.send(request).await?;
        let mut idle = lock(&self.idle);
        if !self.master.connections_take_a_session() && idle.len() < MOST_IDLE {
            idle.push((Instant::now(), connection));
        }
        Ok(response)
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = lock(&self.idle);
        idle.retain(|(since, connection)| since.elapsed() < KEPT_FOR && connection.is_open());
        idle.pop().map(|(_, connection)| connection)
    }
}
