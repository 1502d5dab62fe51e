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
const BOOKINGS: &str = "uplink";

#[derive(Clone, Copy)]
pub struct Link {
    pub round_trip_ms: u32,
    /// A second, from the operator to all hosts together.
    pub megabits: f64,
}

impl Link {
    pub const LOCAL: Self = Self { round_trip_ms: 0, megabits: f64::INFINITY };
}

/// The path of an SSH configuration for the seat that leads every connection over the link.
pub fn ssh_config(lab: &Lab, scratch: &Scratch, Link { round_trip_ms, megabits }: Link) -> String {
    let (own, bookings) = (std::env::current_exe().unwrap(), scratch.write(BOOKINGS, [0; 16]));
    let command = format!("'{}' {COMMAND} %h %p {round_trip_ms} {megabits} '{bookings}'", own.display());
    let seats = lab.seat("cat ~/.ssh/config 2>/dev/null || true").text();
    scratch.write("ssh_config", format!("ProxyCommand {command}\n{seats}"))
}

/// Since the last [`ssh_config`].
pub fn megabytes_sent(scratch: &Scratch) -> f64 {
    read(&File::open(scratch.path(BOOKINGS)).unwrap())[1] / 1e6
}

fn read(bookings: &File) -> [f64; 2] {
    let mut bytes = [[0; 8]; 2];
    bookings.read_exact_at(bytes.as_flattened_mut(), 0).unwrap();
    bytes.map(f64::from_le_bytes)
}

/// Every relay books its time in one file, which holds the moment at which the uplink is free and the bytes so far.
struct Uplink {
    megabits: f64,
    bookings: File,
}

impl Uplink {
    /// How long it is until these bytes have been sent.
    fn book(&self, bytes: usize) -> Duration {
        self.bookings.lock().unwrap();
        let ([free_at, sent], bytes) = (read(&self.bookings), bytes as f64);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        let sent_at = free_at.max(now) + bytes * 8.0 / (self.megabits * 1e6);
        self.bookings.write_all_at([sent_at, sent + bytes].map(f64::to_le_bytes).as_flattened(), 0).unwrap();
        self.bookings.unlock().unwrap();
        Duration::from_secs_f64(sent_at - now)
    }
}

/// `HOST PORT ROUND_TRIP_MS MEGABITS BOOKINGS_FILE`
pub fn run(words: &[String]) {
    let [host, port, round_trip, megabits, file] = words else { panic!("expected five words") };
    let round_trip = Duration::from_millis(round_trip.parse().unwrap());
    let bookings = File::options().read(true).write(true).open(file).unwrap();
    let uplink = Some(Uplink { megabits: megabits.parse().unwrap(), bookings });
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
