//! Diagnosing a very large log.

use std::io::Write;

use crate::measure::{Figures, with_peak_megabytes};
use crate::support::{Running, Scratch, command};

const BYTES: usize = 500_000_000;

pub fn run() {
    let (scratch, mut figures) = (Scratch::new(), Figures::default());
    let path = scratch.path("big.log");
    let mut file = std::fs::File::create(&path).unwrap();
    let line = |index| {
        let request = format!(r#"verb="GET" URI="/api/v1/namespaces/n{index}/pods" latency="2ms" resp=200"#);
        format!("I0101 00:00:00.{index:06}       1 httplog.go:134] \"HTTP\" {request}\n")
    };
    let megabyte: String = (0..8000).map(line).collect();
    for index in 0..BYTES.div_ceil(megabyte.len()) {
        file.write_all(megabyte.as_bytes()).unwrap();
        file.write_all(if index == 250 { b"etcd failed to reach any server\n" } else { b"" }).unwrap();
    }
    let (run, megabytes) = with_peak_megabytes(Running::start(&mut command(&["diagnose", &path])));
    figures.time("a 500 MB log", run.says("etcd.unreachable-from-pod").elapsed);
    figures.add("a 500 MB log, peak MB", megabytes);
    figures.print();
}
