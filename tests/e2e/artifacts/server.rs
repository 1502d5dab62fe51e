//! A web server on loopback that can be told to misbehave.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub query: String,
    pub headers: HashMap<String, String>,
}

/// What happens to one request in place of the right answer.
pub enum Fault {
    Status(u16),
    /// The connection closes after this many bytes of the body.
    CutAfter(usize),
    IgnoreRange,
}

/// A status and one header, which stop a request before it reaches a file.
pub type Gate = Box<dyn Fn(&Request) -> Option<(u16, String)> + Send>;

#[derive(Default)]
pub struct State {
    pub files: HashMap<String, Vec<u8>>,
    pub faults: HashMap<String, VecDeque<Fault>>,
    pub requests: Vec<Request>,
    pub gate: Option<Gate>,
}

#[derive(Clone)]
pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = server.state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream, &state))));
        server
    }

    /// One request that came another way.
    pub fn answer(&self, stream: impl Read + Write) -> std::io::Result<()> {
        answer(stream, &self.state)
    }

    pub fn authority(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn put(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.state().files.insert(path.to_owned(), body.into());
    }

    pub fn fail(&self, path: &str, faults: impl IntoIterator<Item = Fault>) {
        self.state().faults.insert(path.to_owned(), faults.into_iter().collect());
    }

    /// The `Range` header of each request for a path, or an empty string.
    pub fn ranges(&self, path: &str) -> Vec<String> {
        let state = self.state();
        let requests = state.requests.iter().filter(|request| request.path == path);
        requests.map(|request| request.headers.get("range").cloned().unwrap_or_default()).collect()
    }
}

fn answer(mut stream: impl Read + Write, state: &Mutex<State>) -> std::io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target =
        lines.next().ok_or(std::io::ErrorKind::UnexpectedEof)?.split(' ').nth(1).unwrap_or_default().to_owned();
    let (path, query) = target.split_once('?').unwrap_or((&target, ""));
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let request = Request { path: path.into(), query: query.into(), headers: lines.filter_map(header).collect() };

    let mut state = state.lock().unwrap();
    state.requests.push(request.clone());
    let mut reply = |status: u16, header: &str, length: usize, body: &[u8]| {
        write!(stream, "HTTP/1.1 {status} -\r\n{header}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n")?;
        stream.write_all(body)
    };
    const PLAIN: &str = "Accept-Ranges: bytes";
    if let Some((status, header)) = state.gate.as_ref().and_then(|gate| gate(&request)) {
        return reply(status, &header, 0, b"");
    }
    let fault = state.faults.get_mut(path).and_then(VecDeque::pop_front);
    let Some(file) = state.files.get(path) else { return reply(404, PLAIN, 0, b"") };
    let from = request.headers.get("range").map(|range| range["bytes=".len()..range.len() - 1].parse().unwrap());
    let (status, header, body) = match (from, &fault) {
        (_, Some(Fault::Status(status))) => (*status, PLAIN.to_owned(), &[][..]),
        (None, _) | (_, Some(Fault::IgnoreRange)) => (200, PLAIN.to_owned(), &file[..]),
        (Some(from), _) if from >= file.len() => (416, PLAIN.to_owned(), &[][..]),
        (Some(from), _) => {
            (206, format!("Content-Range: bytes {from}-{}/{}", file.len() - 1, file.len()), &file[from..])
        }
    };
    let sent = if let Some(Fault::CutAfter(most)) = fault { most.min(body.len()) } else { body.len() };
    reply(status, &header, body.len(), &body[..sent])
}
