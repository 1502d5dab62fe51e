//! Labs for tests. One is up at a time, and consecutive tests that ask for the same kind share it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Run, Running, command};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Bare,
    Installed,
    Private,
}

/// The lab that is up.
struct Current {
    kind: Kind,
    /// The inventory's text, so that tests which each write the same one share a lab.
    inventory: Vec<u8>,
    install: Option<Run>,
}

static CURRENT: Mutex<Option<Current>> = Mutex::new(None);

/// A test holds one at a time: asking for a second would wait for ever.
pub struct Lab {
    current: MutexGuard<'static, Option<Current>>,
    inventory: String,
}

impl Lab {
    /// Shared bare hosts. The test must leave them as it found them, or call [`discard`](Self::discard).
    pub fn bare(inventory: &str) -> Self {
        Self::provide(Kind::Bare, inventory, &[])
    }

    /// A shared cluster. The test must leave it as it found it, or call [`discard`](Self::discard).
    pub fn installed(inventory: &str) -> Self {
        let mut lab = Self::provide(Kind::Installed, inventory, &[]);
        if lab.current.as_ref().unwrap().install.is_none() {
            lab.current.as_mut().unwrap().install = Some(lab.json("apply", &[]).ok());
        }
        lab
    }

    /// Bare hosts for this test alone.
    pub fn fresh(inventory: &str) -> Self {
        Self::fresh_with(inventory, &[])
    }

    /// With more arguments for `lab up`.
    pub fn fresh_with(inventory: &str, arguments: &[&str]) -> Self {
        Self::provide(Kind::Private, inventory, arguments)
    }

    /// The lab's bundle, as `lab up` makes it for a Kubernetes version and more arguments.
    pub fn bundle_for(version: &str, arguments: &[&str]) -> String {
        let (scratch, hosts) = (super::Scratch::new(), "hosts = [{ name = 'one.lab.test', roles = ['master'] }]");
        let inventory = scratch.write("site.toml", format!("kubernetes.version = '{version}'\n{hosts}"));
        Self::fresh_with(&inventory, arguments).seat("echo $INSTALLER_BUNDLE").text()
    }

    /// No lab, and the right to bring one up by hand with [`control`](Self::control).
    pub fn vacant() -> Self {
        let mut lab = Self::claim("");
        lab.take_down();
        lab
    }

    fn claim(inventory: &str) -> Self {
        Self { current: CURRENT.lock().unwrap_or_else(PoisonError::into_inner), inventory: inventory.to_owned() }
    }

    fn provide(kind: Kind, inventory: &str, arguments: &[&str]) -> Self {
        let text = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(inventory)).unwrap();
        let mut lab = Self::claim(inventory);
        if !lab.current.as_ref().is_some_and(|current| current.kind == kind && current.inventory == text) {
            lab.take_down();
            lab.control(&[&["up", "--no-pull", "-i", inventory], arguments].concat()).ok();
            *lab.current = Some(Current { kind, inventory: text, install: None });
        }
        lab
    }

    fn take_down(&mut self) {
        *self.current = None;
        let run = self.control(&["down"]);
        assert!(run.succeeded() || std::thread::panicking(), "{run}");
    }

    /// Keeps later tests from getting this lab. A failing test does so by itself.
    pub fn discard(&mut self) {
        if let Some(current) = self.current.as_mut() {
            current.kind = Kind::Private;
        }
    }

    pub fn name(&self) -> &'static str {
        static NAME: OnceLock<(String, Child)> = OnceLock::new();
        let (name, _sweeper) = NAME.get_or_init(|| {
            let name = format!("e2e-{}", std::process::id());
            // Its input closes when this process ends, however it ends.
            let mut sweeper = Command::new("sh");
            sweeper.args(["-c", r#"read -r _; exec "$0" lab down --name "$1""#, super::BINARY, &name]);
            let sweeper = sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0).spawn();
            (name, sweeper.unwrap())
        });
        name
    }

    pub fn inventory(&self) -> &str {
        &self.inventory
    }

    /// The `apply --output json` that installed the cluster of [`installed`](Self::installed).
    pub fn install(&self) -> &Run {
        self.current.as_ref().and_then(|current| current.install.as_ref()).expect("not from Lab::installed")
    }

    /// `installer lab ARGUMENTS` for this lab, not yet started.
    pub fn control_command(&self, arguments: &[&str]) -> Command {
        command(&[&["lab", "--name", self.name()], arguments].concat())
    }

    /// `installer lab ARGUMENTS`, such as `["reboot", "--all"]`.
    pub fn control(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.control_command(arguments))
    }

    /// Any program in the seat, not yet started.
    pub fn seat_command(&self, words: &[&str]) -> Command {
        self.control_command(&[&["exec", "--"], words].concat())
    }

    /// The installer in the seat, with exactly these arguments.
    pub fn installer(&self, arguments: &[&str]) -> Run {
        self.spawn(arguments).wait()
    }

    /// `installer VERB -i INVENTORY --output json MORE` in the seat.
    pub fn json(&self, verb: &str, more: &[&str]) -> Run {
        self.installer(&[&[verb, "-i", &self.inventory, "--output", "json"], more].concat())
    }

    /// Starts the installer in the seat. The pid is the installer's own.
    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.seat_command(&[&["installer"], arguments].concat()))
    }

    /// A bash script in the seat, with `-e` and `pipefail`.
    pub fn seat(&self, script: &str) -> Run {
        Run::of(&mut self.seat_command(&["bash", "-eo", "pipefail", "-c", script]))
    }

    /// A bash script as root on a host, with `-e` and `pipefail`. Short names do.
    pub fn host(&self, name: &str, script: &str) -> Run {
        self.control(&["exec", "--host", name, "--", "bash", "-eo", "pipefail", "-c", script])
    }

    /// Installs packages from the lab's repository on a host.
    pub fn apt_install(&self, name: &str, packages: &str) {
        self.host(
            name,
            &format!("DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends {packages}"),
        )
        .ok();
    }

    /// Filters what arrives for a host itself, until [`Self::allow_all`].
    pub fn filter(&self, host: &str, rule: &str) {
        self.filter_at(host, "input", -10, rule);
    }

    /// Adds an nftables rule at any hook, until [`Self::allow_all`].
    pub fn filter_at(&self, host: &str, hook: &str, priority: i32, rule: &str) {
        if !self.host(host, "command -v nft").succeeded() {
            self.apt_install(host, "nftables");
        }
        let chain = format!("add chain inet fault {hook} {{ type filter hook {hook} priority {priority}; }}");
        self.host(host, &format!("nft 'add table inet fault; {chain}; add rule inet fault {hook} {rule}'")).ok();
    }

    pub fn allow_all(&self, host: &str) {
        self.host(host, "nft delete table inet fault").ok();
    }

    /// kubectl in the seat, as the administrator, through the API endpoint.
    pub fn kubectl(&self, arguments: &[&str]) -> Run {
        let script = r#"inventory=$1; shift
            [ -s "$KUBECONFIG" ] || installer kubeconfig -i "$inventory" >"$KUBECONFIG" || exit
            exec kubectl "$@""#;
        Run::of(&mut self.seat_command(&[&["bash", "-c", script, "kubectl", &self.inventory], arguments].concat()))
    }

    /// What the seat has sent and received so far, in megabytes. The lab's package repository shares its interface.
    pub fn operator_megabytes(&self) -> (f64, f64) {
        let line = self.seat("grep lab0: /proc/net/dev | cut -d: -f2").text();
        let counters: Vec<f64> = line.split_whitespace().map(|count| count.parse().unwrap()).collect();
        (counters[8] / 1e6, counters[0] / 1e6)
    }

    /// A run, and the megabytes that the seat sent during it.
    pub fn metered(&self, run: impl FnOnce() -> Run) -> (Run, f64) {
        let before = self.operator_megabytes().0;
        (run(), self.operator_megabytes().0 - before)
    }

    /// The seat's state directory.
    pub fn state_dir(&self) -> PathBuf {
        self.seat("echo \"$INSTALLER_STATE_DIR\"").text().into()
    }

    /// Where the lab's name server, package repository and registry are.
    pub fn hub(&self) -> String {
        self.control(&["status", "--output", "json"]).ok().events()[0]["hub"].as_str().unwrap().to_owned()
    }

    pub fn dns_set(&self, name: &str, address: &str) {
        self.control(&["dns", "set", name, address]).ok();
    }

    pub fn dns_rm(&self, name: &str) {
        self.control(&["dns", "rm", name]).ok();
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() || self.current.as_ref().is_none_or(|current| current.kind == Kind::Private) {
            self.take_down();
        }
    }
}
