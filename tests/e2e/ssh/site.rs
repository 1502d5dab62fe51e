//! One case's own sshd, user and client configuration. It lives in the seat of the lab that `mod.rs` brings up.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use installer::cluster::{Cluster, Host, Ssh};
use installer::remote::{ConnectOptions, Connector, ErrorKind, Prompter, Remote, RemoteError, Script};
use installer::text::quote;

pub const NAME: &str = "server.lab.test";
pub const ADDRESS: &str = "198.18.0.11";
pub const PASSWORD: &str = "it's a $ecret";
/// Set for the run in the seat.
pub const SEATED: &str = "SSH_CASES_SEATED";

/// Declares tests that get a fresh [`Site`].
macro_rules! cases {
    ($(async fn $name:ident($site:ident) $body:block)*) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        #[ignore = "run in a lab by another test of ssh::"]
        async fn $name() {
            let is_seated = std::env::var_os($crate::ssh::site::SEATED).is_some();
            assert!(is_seated, "ssh::every_case_against_openssh runs this in its lab; add `--skip ssh::cases`");
            let $site = &mut $crate::ssh::site::Site::new();
            tokio::time::timeout(std::time::Duration::from_secs(120), async { $body }).await.expect("the case hangs");
        }
    )*};
}
pub(crate) use cases;

pub struct Site {
    directory: tempfile::TempDir,
    pub port: u16,
    /// Has the key `id`, [`PASSWORD`], and sudo without a password.
    pub user: String,
    /// The inventory's settings.
    pub ssh: Ssh,
    pub options: ConnectOptions,
    /// Put before the defaults in the client's configuration.
    pub config: String,
}

impl Site {
    pub fn new() -> Self {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(2200);
        static USERADD: Mutex<()> = Mutex::new(());
        let port = NEXT_PORT.fetch_add(10, Ordering::Relaxed);
        let (directory, user) = (tempfile::tempdir().unwrap(), format!("u{port}"));
        let site =
            Self { directory, port, user, ssh: Ssh::default(), options: Default::default(), config: String::new() };
        site.keygen("id", "-t ed25519 -N ''");
        site.keygen("host", "-t ed25519 -N ''");
        site.write("known_hosts", &format!("[{ADDRESS}]:* {}", site.read("host.pub")));
        let turn = USERADD.lock();
        site.on_host(&format!(
            "useradd -m -s /bin/bash $U; echo $U:{} | chpasswd -c SHA256; mkdir $D
             echo \"$U ALL=(ALL) NOPASSWD: ALL\" >/etc/sudoers.d/$U",
            quote(PASSWORD)
        ));
        drop(turn);
        site.upload("host", "host");
        site.upload("id.pub", "authorized");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    /// Runs a script in the seat, in the case's directory.
    pub fn here(&self, script: &str) -> String {
        succeed(Command::new("bash").args(["-ec", script]).current_dir(&self.directory))
    }

    /// Runs a script as root on the host, without SSH. `$U` is the case's user, `$P` its port and `$D` its directory.
    pub fn on_host(&self, script: &str) -> String {
        on_host(&format!("U={} P={} D=/srv/{0}; {script}", self.user, self.port))
    }

    pub fn keygen(&self, name: &str, args: &str) {
        self.here(&format!("ssh-keygen -q -C {name} -f {name} {args}"));
    }

    pub fn fingerprint(&self, name: &str) -> String {
        self.here(&format!("ssh-keygen -lf {name}.pub | cut -d' ' -f2"))
    }

    pub fn upload(&self, name: &str, as_name: &str) {
        let mode = if name.ends_with(".pub") { 644 } else { 600 };
        self.on_host(&format!("printf %s {} >$D/{as_name}; chmod {mode} $D/{as_name}", quote(self.read(name))));
    }

    pub fn sshd(&self, config: &str) {
        self.sshd_on(self.port, config);
    }

    /// The nine ports after `self.port` are the case's too. `$D` may be used in `config`.
    pub fn sshd_on(&self, port: u16, config: &str) {
        self.on_host(&format!(
            "cat >$D/{port}.conf <<END\n{config}\nPort {port}\nPidFile $D/{port}.pid\nHostKey $D/host\n\
             AuthorizedKeysFile $D/authorized\nPerSourcePenalties no\nKbdInteractiveAuthentication no\nLogLevel VERBOSE\nEND\n\
             /usr/sbin/sshd -f $D/{port}.conf -E $D/{port}.log\n\
             timeout 20 sh -c \"until [ -s $D/{port}.pid ]; do sleep .02; done\""
        ));
    }

    /// How many lines of the log of the sshd on `self.port` hold `words`.
    pub fn logged(&self, words: &str) -> usize {
        self.on_host("cat $D/$P.log").lines().filter(|line| line.contains(words)).count()
    }

    /// Has the operator give these answers, and returns the questions as they are asked.
    pub fn answer(&mut self, answers: &[&str]) -> Arc<Mutex<Vec<String>>> {
        let (asked, answers) =
            (Arc::new(Mutex::new(Vec::new())), answers.iter().map(|a| a.to_string()).collect::<Vec<_>>());
        let log = asked.clone();
        self.options.prompter = Some(Prompter::new(move |question| {
            let mut log = log.lock().unwrap();
            log.push(format!("{}{}", question.text, if question.secret { " [hidden]" } else { "" }));
            answers.get(log.len() - 1).cloned()
        }));
        asked
    }

    /// Hosts of these names, which are all the lab's one host.
    pub fn remotes<const N: usize>(&self, names: [&str; N]) -> [Arc<dyn Remote>; N] {
        let (directory, Self { config, port, user, .. }) = (self.directory.path().display(), self);
        let identity = if config.contains("IdentityFile") { "" } else { "IdentityFile $H/id" };
        let config =
            format!("{config}\nHost *\nUser {user}\nPort {port}\n{identity}\nUserKnownHostsFile $H/known_hosts\n");
        self.write("config", &config.replace("$H", &directory.to_string()));
        let cluster = Cluster { ssh: self.ssh.clone(), ..Cluster::default() };
        let connector =
            Connector::new(&ConnectOptions { ssh_config: Some(self.path("config")), ..self.options.clone() });
        names.map(|name| {
            connector.remote(&cluster, &Host { name: name.into(), address: ADDRESS.parse().ok(), ..Host::default() })
        })
    }

    pub fn remote(&self) -> Arc<dyn Remote> {
        self.remotes([NAME])[0].clone()
    }

    pub async fn works(&self) {
        is_root(&*self.remote()).await;
    }

    pub async fn fails(&self, kind: ErrorKind, words: &str) -> RemoteError {
        let error = self.remote().run(Script::new("true")).await.unwrap_err();
        println!("{error}\n  fix: {}", error.fix.as_deref().expect("a failure to connect comes with a fix"));
        assert!(error.kind == kind && error.message.contains(words) && error.host == NAME, "{error:?}");
        error
    }
}

pub async fn is_root(remote: &dyn Remote) {
    assert_eq!(say(remote, "id -u; echo ${SSH_CONNECTION:+set}").await, "0\nset\n");
}

/// The stdout of a script that must succeed in silence.
pub async fn say(remote: &dyn Remote, script: &str) -> String {
    let output = remote.run(Script::new(script)).await.unwrap();
    assert_eq!((output.status, output.stderr.as_str()), (0, ""), "{script}");
    output.text()
}

fn on_host(script: &str) -> String {
    let args = ["lab", "exec", "--host", NAME, "--", "timeout", "120", "bash", "-ec", script];
    succeed(Command::new(env!("CARGO_BIN_EXE_installer")).args(args))
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
