//! Clients that keep using a cluster while it is changed.

use super::{Lab, Running, Scratch};

/// A client that writes through the balancer, and notes each write that was acknowledged.
pub struct Writer {
    process: Running,
    stop: String,
}

impl Writer {
    pub fn start(lab: &Lab, scratch: &Scratch) -> Self {
        lab.kubectl(&["version"]).ok();
        let stop = scratch.write("writing", "");
        let script = format!(
            r#"n=0; while [ -e {stop} ]; do n=$((n + 1))
              body='{{"metadata":{{"name":"write-'$$-$n'"}}}}'
              if kubectl --request-timeout=2s create --raw /api/v1/namespaces/default/configmaps -f - <<<"$body" >/dev/null
              then echo "write-$$-$n $EPOCHREALTIME"; fi
              sleep 0.2
            done"#
        );
        let mut process = Running::start(&mut lab.seat_command(&["bash", "-c", &script]));
        process.wait_for("write-");
        Self { process, stop }
    }

    pub fn count(&self) -> usize {
        self.process.output().lines().filter(|line| line.starts_with("write-")).count()
    }

    /// Asserts that no acknowledged write was lost, and prints the longest stall for the benchmark.
    pub fn finish(self, lab: &Lab) {
        std::fs::remove_file(&self.stop).unwrap();
        let ended = self.process.wait().ok();
        let writes: Vec<(&str, f64)> = ended
            .stdout
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, time)| (name, time.parse().unwrap()))
            .collect();
        let stored = lab.kubectl(&["get", "configmaps", "-o", "name"]).text() + "\n";
        assert!(writes.len() > 10 && writes.iter().all(|(name, _)| stored.contains(&format!("/{name}\n"))));
        let stalls = longest_stalls(&Vec::from_iter(writes.iter().map(|write| write.1)));
        println!("{} writes, {} refused, longest stalls {stalls}", writes.len(), ended.stderr.lines().count());
    }
}

/// A user of `hello.apps.lab.test`, who asks each router in turn.
pub struct Visitor {
    process: Running,
    stop: String,
}

impl Visitor {
    pub fn start(lab: &Lab, scratch: &Scratch, routers: &str) -> Self {
        lab.kubectl(&["-n", "hello", "create", "ingress", "hello", "--rule", "hello.apps.lab.test/*=hello:80"]).ok();
        let stop = scratch.write("visiting", "");
        let script = format!(
            r#"while [ -e {stop} ]; do for router in {routers}; do
              [[ $(curl -fsS -m 1 -H 'Host: hello.apps.lab.test' http://$router/) == Hello* ]] && echo $EPOCHREALTIME
              sleep 0.2
            done; done"#
        );
        let mut process = Running::start(&mut lab.seat_command(&["bash", "-c", &script]));
        super::eventually("the application to answer", || process.output().starts_with('1').then_some(()));
        assert!(process.is_running());
        Self { process, stop }
    }

    /// Prints the longest stalls for the benchmark.
    pub fn finish(self) {
        std::fs::remove_file(&self.stop).unwrap();
        let ended = self.process.wait();
        let times = Vec::from_iter(ended.stdout.lines().map(|time| time.parse().unwrap()));
        println!(
            "{} pages, {} failed, longest stalls {}",
            times.len(),
            ended.stderr.lines().count(),
            longest_stalls(&times)
        );
    }
}

/// The three longest pauses between Unix times, each with its start.
fn longest_stalls(times: &[f64]) -> String {
    let mut pauses = Vec::from_iter(times.windows(2).map(|pair| (pair[1] - pair[0], pair[0])));
    pauses.sort_by(|a, b| b.0.total_cmp(&a.0));
    Vec::from_iter(pauses.iter().take(3).map(|(pause, at)| format!("{pause:.1} s at {at:.0}"))).join(", ")
}
