//! A `ProxyCommand` that delays both directions and shares one uplink, where the kernel has no netem.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::FileExt;
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use crate::support::{Lab, Scratch};

pub const COMMAND: &str = "relay";
/// What a connection may have waiting for the uplink, like a socket's buffer.
const QUEUE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Link {
    pub round_trip_ms: u32,
    /// A second, from the operator to all hosts together.
    pub megabits: Option<u32>,
}

/// The path of an SSH configuration for the seat that leads every connection over the link.
pub fn ssh_config(lab: &Lab, scratch: &Scratch, link: Link) -> String {
    let uplink = link.megabits.map(|megabits| format!(" {megabits} '{}'", scratch.write("uplink", [0; 8])));
    let own = std::env::current_exe().unwrap();
    let command = format!("'{}' {COMMAND} %h %p {}{}", own.display(), link.round_trip_ms, uplink.unwrap_or_default());
    let seats = lab.seat("cat ~/.ssh/config 2>/dev/null || true").text();
    scratch.write("ssh_config", format!("ProxyCommand {command}\n{seats}"))
}

/// Every relay books its time in one file, which holds the moment at which the uplink is free.
struct Uplink {
    megabits: f64,
    bookings: File,
}

impl Uplink {
    /// How long it is until these bytes have been sent.
    fn book(&self, bytes: usize) -> Duration {
        let mut free_at = [0; 8];
        self.bookings.lock().unwrap();
        self.bookings.read_exact_at(&mut free_at, 0).unwrap();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        let sent_at = f64::from_le_bytes(free_at).max(now) + bytes as f64 * 8.0 / (self.megabits * 1e6);
        self.bookings.write_all_at(&sent_at.to_le_bytes(), 0).unwrap();
        self.bookings.unlock().unwrap();
        Duration::from_secs_f64(sent_at - now)
    }
}

/// `HOST PORT ROUND_TRIP_MS [MEGABITS BOOKINGS_FILE]`
pub fn run(words: &[String]) {
    let [host, port, round_trip, limit @ ..] = words else { panic!("expected a host, a port and milliseconds") };
    let round_trip = Duration::from_millis(round_trip.parse().unwrap());
    let uplink = limit.first_chunk().map(|[megabits, file]| Uplink {
        megabits: megabits.parse().unwrap(),
        bookings: File::options().read(true).write(true).open(file).unwrap(),
    });
    // TCP's own handshake.
    std::thread::sleep(round_trip);
    let socket = TcpStream::connect((host.as_str(), port.parse().unwrap())).unwrap();
    socket.set_nodelay(true).unwrap();
    let (down, up) = (socket.try_clone().unwrap(), socket);
    std::thread::spawn(move || copy_late(std::io::stdin(), up, round_trip / 2, uplink));
    copy_late(down, std::io::stdout(), round_trip / 2, None);
}

/// Pieces are in flight together, so the delay does not limit the throughput. The process ends with either direction.
fn copy_late(mut from: impl Read + Send + 'static, mut to: impl Write, delay: Duration, uplink: Option<Uplink>) {
    let (sender, in_flight) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 18];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let sending = uplink.as_ref().map_or(Duration::ZERO, |uplink| uplink.book(length));
            let _ = sender.send((Instant::now() + sending + delay, buffer[..length].to_vec()));
            std::thread::sleep(sending.saturating_sub(QUEUE));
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
