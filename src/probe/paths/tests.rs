use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;

use super::*;
use crate::remote::{Output, Remote, Script, Stream};

/// A host whose peer answers by the number of the round and the bytes sent.
struct Dialler {
    rounds: AtomicUsize,
    answers: fn(usize, u32) -> bool,
}

#[async_trait]
impl Remote for Dialler {
    fn host(&self) -> &str {
        "here"
    }

    async fn run(&self, script: Script) -> Result<Output, RemoteError> {
        let round = self.rounds.fetch_add(1, Ordering::SeqCst);
        let sizes =
            script.text.split("peer 8443 ").skip(1).map(|rest| rest.split('\'').next().unwrap().parse().unwrap());
        let line = |(index, bytes)| match (self.answers)(round, bytes) {
            true => format!("{index} answered\n"),
            false => format!("{index} connected\n"),
        };
        Ok(crate::host::fake::output(&script, &[("tcp", &sizes.enumerate().map(line).collect::<String>())]))
    }

    async fn dial(&self, _: &str, _: u16, _: Duration) -> Result<Box<dyn Stream>, RemoteError> {
        unreachable!("paths are tried by scripts")
    }

    async fn close(&self) {}
}

async fn largest_packet(answers: fn(usize, u32) -> bool) -> Option<u32> {
    let path = Path {
        purpose: Purpose::Balancer,
        from: "here".into(),
        to: Some("peer".into()),
        target: Target::new("peer", 8443).sending(1500 - HEADERS),
        listening: true,
        reach: Reach::TimedOut,
        largest_packet: None,
    };
    walk(&HostClient::new(std::sync::Arc::new(Dialler { rounds: AtomicUsize::new(0), answers })), vec![path], &[])
        .await
        .unwrap()[0]
        .largest_packet
}

#[tokio::test]
async fn only_a_loss_that_repeats_is_a_narrow_path() {
    assert_eq!(largest_packet(|_, bytes| bytes + HEADERS <= 1300).await, Some(1280));
    let starts_meanwhile = |round, bytes| round > 1 || (round == 1 && bytes < 1000);
    assert_eq!(largest_packet(starts_meanwhile).await, None);
    let hangs_again = |round, bytes| round == 1 && bytes < 1000;
    assert_eq!(largest_packet(hangs_again).await, None);
}
