//! A `ProxyCommand` that delays both directions, where the kernel has no netem.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;
use std::time::{Duration, Instant};

pub const COMMAND: &str = "relay";

/// `HOST PORT ROUND_TRIP_MS`
pub fn run(words: &[String]) {
    let [host, port, round_trip] = words else { panic!("expected a host, a port and milliseconds") };
    let round_trip = Duration::from_millis(round_trip.parse().unwrap());
    // TCP's own handshake.
    std::thread::sleep(round_trip);
    let socket = TcpStream::connect((host.as_str(), port.parse().unwrap())).unwrap();
    socket.set_nodelay(true).unwrap();
    let (down, up) = (socket.try_clone().unwrap(), socket);
    std::thread::spawn(move || copy_late(std::io::stdin(), up, round_trip / 2));
    copy_late(down, std::io::stdout(), round_trip / 2);
}

/// Pieces are in flight together, so the delay does not limit the throughput. The process ends with either direction.
fn copy_late(mut from: impl Read + Send + 'static, mut to: impl Write, delay: Duration) {
    let (sender, in_flight) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + delay, buffer[..length].to_vec()));
        }
    });
    for (due, piece) in in_flight {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        if to.write_all(&piece).and_then(|()| to.flush()).is_err() {
            break;
        }
    }
    std::process::exit(0);
}
