//! Repeated measurements, and the times that a run's events hold.

use std::time::Duration;

use indexmap::IndexMap;

use crate::sides::{OURS, RELEASED};
use crate::support::{Run, Running};

/// How often each thing is measured: `ROUNDS`, or three.
pub fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(3, |text| text.parse().expect("ROUNDS is a number"))
}

#[derive(Default)]
pub struct Figures(IndexMap<String, Vec<f64>>);

impl Figures {
    pub fn time(&mut self, name: &str, time: Duration) {
        self.add(&format!("{name}, s"), time.as_secs_f64());
    }

    pub fn add(&mut self, name: &str, value: f64) {
        eprintln!("  {name}: {value:.2}");
        let values = self.0.entry(name.to_owned()).or_default();
        values.push(value);
        values.sort_by(f64::total_cmp);
    }

    pub fn seconds(&self, name: &str) -> f64 {
        median(&self.0[&format!("{name}, s")])
    }

    pub fn print(&self) {
        println!("{:<60} {:>8} {:>8} {:>8}", "", "median", "least", "most");
        for (name, values) in &self.0 {
            println!("{name:<60} {:>8.2} {:>8.2} {:>8.2}", median(values), values[0], values[values.len() - 1]);
        }
    }

    pub fn print_ratio(&self, above: &str, below: &str) {
        println!("{above} ÷ {below} = {:.2}", self.seconds(above) / self.seconds(below));
    }

    /// Of the times that are named "NAME, SIDE".
    pub fn print_ratio_to_release(&self, name: &str) {
        if self.0.contains_key(&format!("{name}, {RELEASED}, s")) {
            self.print_ratio(&format!("{name}, {OURS}"), &format!("{name}, {RELEASED}"));
        }
    }
}

fn median(sorted: &[f64]) -> f64 {
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

/// When the last of the steps whose names start with one of `prefixes` ended, from the start of the process.
pub fn end_of(run: &Run, prefixes: &[&str]) -> Duration {
    let events = run.events();
    let at = |event: &serde_json::Value| Duration::from_millis(event["at_ms"].as_u64().unwrap());
    let ends = events.iter().filter(|event| {
        let step = event["step"].as_str().unwrap_or_default();
        event["event"] == "step_finished" && prefixes.iter().any(|prefix| step.starts_with(prefix))
    });
    // Counted back from the exit, so that whatever came before the first event is included.
    run.elapsed - (at(&run.finished()) - ends.map(at).max().unwrap())
}

/// The run, and the most memory that the kernel saw it hold.
pub fn with_peak_megabytes(mut running: Running) -> (Run, f64) {
    let mut kibibytes = 0.0;
    while running.is_running() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.pid())).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        kibibytes = peak.unwrap_or(kibibytes);
        std::thread::sleep(Duration::from_millis(10));
    }
    (running.wait().ok(), kibibytes * 1024.0 / 1e6)
}
