//! How to reach one SSH server: the inventory's settings laid over the operator's SSH configuration.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::{ErrorKind, RemoteError, Result};
use super::prompt::Prompter;
use super::ssh_config::SshConfig;
use crate::cluster::Ssh;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// OpenSSH's defaults, for a machine without `ssh`.
const DEFAULTS: &str = "\
identityfile ~/.ssh/id_rsa
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_ed25519
userknownhostsfile ~/.ssh/known_hosts ~/.ssh/known_hosts2
globalknownhostsfile /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2";

/// What the command line says about connecting.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ConnectOptions {
    /// Trust and record the key of a host that is not yet in known_hosts (a changed key is still refused)
    #[arg(long)]
    pub accept_new_host_keys: bool,
    /// Read this file instead of ~/.ssh/config, as `ssh -F` does [env: INSTALLER_SSH_CONFIG]
    #[arg(long, value_name = "FILE")]
    pub ssh_config: Option<PathBuf>,
    /// Work on this machine directly, without SSH, where the inventory marks a host as local
    #[arg(long)]
    pub allow_local: bool,
    /// Asks about host keys, passphrases and passwords. Without one, nothing is asked.
    #[arg(skip)]
    pub prompter: Option<Prompter>,
}

/// A host of the inventory, or a jump host on the way to one.
#[derive(Clone, Debug, Default)]
pub struct Target {
    pub name: String,
    pub address: Option<Ipv4Addr>,
    pub ssh: Ssh,
}

pub struct Settings {
    pub target: Target,
    pub config: SshConfig,
    /// The name or address to connect to.
    pub host: String,
    pub port: u16,
    pub user: String,
}

impl Settings {
    pub async fn resolve(target: &Target, config_file: Option<&Path>) -> Result<Self> {
        let ssh = &target.ssh;
        // ssh keeps the first value that it is given, so the inventory's come first.
        let mut args = Vec::new();
        args.extend(config_file.iter().flat_map(|file| ["-F".to_owned(), file.display().to_string()]));
        args.extend(ssh.user.iter().flat_map(|user| ["-l".to_owned(), user.clone()]));
        args.extend(ssh.port.iter().flat_map(|port| ["-p".to_owned(), port.to_string()]));
        args.extend(ssh.args.iter().cloned());

        let address = target.address.map(|address| address.to_string());
        let (first, second) = match &ssh.host {
            Some(host) => (host, Some(&target.name)),
            None => (&target.name, address.as_ref()),
        };
        let mut config = match SshConfig::read(&args, first).await? {
            Some(config) => config,
            None if ssh.args.is_empty() && config_file.is_none() => SshConfig::parse(DEFAULTS),
            None => {
                return Err(RemoteError::new(ErrorKind::Auth, "reading SSH options needs the `ssh` program")
                    .with_fix("Install the OpenSSH client on this machine."));
            }
        };
        let mut host = config.take("hostname").unwrap_or_else(|| first.clone());
        if let Some(second) = second.filter(|second| *second != first) {
            let mut other = SshConfig::read(&args, second).await?.unwrap_or_else(|| config.clone());
            let other_host = other.take("hostname").unwrap_or_else(|| second.clone());
            // A HostName written for the name says how to get there, which the cluster's address does not.
            if ssh.host.is_none() && host.eq_ignore_ascii_case(first) {
                host = other_host;
            }
            if other != config {
                args.extend(["-o".to_owned(), "CanonicalizeHostname=no".to_owned()]);
                config.fill_from(&other, &SshConfig::read(&args, "any-host.invalid").await?.unwrap_or_default());
            }
        }
        let port = config.number("port").or(ssh.port).unwrap_or(22);
        let user = config.get("user").map(str::to_owned).or_else(|| ssh.user.clone()).unwrap_or_else(local_user);
        // These go into ProxyCommand's shell unquoted, and ssh before 9.6 does not check them.
        let is_syntax = |c: char| c.is_whitespace() || "'`\"$;&<>|(){}".contains(c);
        if let Some(word) = [&host, &user, first].into_iter().find(|word| word.contains(is_syntax))
            && config.get("proxycommand").is_some()
        {
            return Err(RemoteError::new(ErrorKind::Auth, format!("`{word}` cannot be passed to ProxyCommand"))
                .with_fix("Correct `ssh.host` or `ssh.user`."));
        }
        Ok(Self { target: target.clone(), config, host, port, user })
    }

    /// The last host of the ProxyJump chain, with the rest of the chain as its own.
    pub fn jump(&self) -> Option<Target> {
        let chain = self.expand(self.config.get("proxyjump")?);
        let (before, last) =
            chain.rsplit_once(',').map_or((None, chain.as_str()), |(before, last)| (Some(before), last));
        let (user, name, port) = split_hop(last);
        // As with ssh, of all the arguments only the configuration file applies to a jump host.
        let own = &self.target.ssh;
        let mut args: Vec<String> = own.args.windows(2).filter(|pair| pair[0] == "-F").flatten().cloned().collect();
        args.extend(own.args.iter().filter(|arg| arg.starts_with("-F") && arg.len() > 2).cloned());
        args.extend(before.iter().flat_map(|before| ["-J".to_owned(), (*before).to_owned()]));
        let (key, key_passphrase) = (own.key.clone(), own.key_passphrase.clone());
        Some(Target { name, address: None, ssh: Ssh { user, port, args, key, key_passphrase, ..Ssh::default() } })
    }

    pub fn proxy_command(&self) -> Option<String> {
        self.config.get("proxycommand").map(|command| self.expand(command))
    }

    pub fn connect_timeout(&self) -> Duration {
        self.config.number("connecttimeout").map_or(CONNECT_TIMEOUT, |seconds| Duration::from_secs(seconds.into()))
    }

    /// The interval between keepalives, and how many may go unanswered.
    pub fn keepalive(&self) -> (Duration, u16) {
        match self.config.number("serveraliveinterval") {
            Some(seconds) => {
                (Duration::from_secs(seconds.into()), self.config.number("serveralivecountmax").unwrap_or(3))
            }
            None => (Duration::from_secs(3), 4),
        }
    }

    pub fn may_ask(&self) -> bool {
        self.config.flag("batchmode") != Some(true)
    }

    /// The files of a keyword that is given once for each.
    pub fn files(&self, keyword: &str) -> Vec<PathBuf> {
        self.config.all(keyword).iter().filter(|file| *file != "none").map(|file| self.path(file)).collect()
    }

    /// The files of a keyword that lists them on one line.
    pub fn file_list(&self, keyword: &str) -> Vec<PathBuf> {
        let mut files: Vec<String> = Vec::new();
        for word in self.config.get(keyword).unwrap_or_default().split(' ').filter(|word| !word.is_empty()) {
            // `ssh -G` drops the quotes around a path with a space in it.
            match files.last_mut() {
                Some(last) if last.starts_with('/') && !word.starts_with(['/', '~']) => *last += &format!(" {word}"),
                _ => files.push(word.to_owned()),
            }
        }
        files.iter().map(|file| self.path(file)).collect()
    }

    pub fn path(&self, text: &str) -> PathBuf {
        let mut text = self.expand(text);
        if text.contains("${") {
            for (name, value) in std::env::vars_os() {
                text = text.replace(&format!("${{{}}}", name.display()), &value.to_string_lossy());
            }
        }
        under_home(Path::new(&text))
    }

    /// Replaces the `%` tokens of ssh_config(5).
    fn expand(&self, text: &str) -> String {
        let mut expanded = String::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c != '%' {
                expanded.push(c);
                continue;
            }
            let this_machine = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
            expanded += &match chars.next() {
                Some('h') => self.host.clone(),
                Some('p') => self.port.to_string(),
                Some('r') => self.user.clone(),
                Some('n') => self.target.ssh.host.as_ref().unwrap_or(&self.target.name).clone(),
                Some('k') => self.config.get("hostkeyalias").unwrap_or(&self.target.name).to_owned(),
                Some('d') => under_home(Path::new("~")).display().to_string(),
                Some('u') => local_user(),
                Some('i') => nix::unistd::getuid().to_string(),
                Some('l') => this_machine(),
                Some('L') => this_machine().split('.').take(1).collect(),
                Some('%') | None => "%".to_owned(),
                Some(other) => format!("%{other}"),
            };
        }
        expanded
    }
}

pub fn under_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest).components().collect(),
        _ => path.to_owned(),
    }
}

pub fn local_user() -> String {
    let entry = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    entry.map(|user| user.name).or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "root".to_owned())
}

/// `[ssh://][user@]host[:port]`, where an IPv6 address is in brackets.
fn split_hop(hop: &str) -> (Option<String>, String, Option<u16>) {
    let hop = hop.trim_start_matches("ssh://");
    let (user, place) = hop.rsplit_once('@').map_or((None, hop), |(user, place)| (Some(user.to_owned()), place));
    let with_port = place.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    let (host, port) = with_port.unwrap_or((place, None));
    (user, host.trim_matches(['[', ']']).to_owned(), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn resolve(config: &str, ssh: Ssh) -> Result<Settings> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, config).unwrap();
        let target = Target { name: "node1.lab.test".into(), address: Some([198, 18, 0, 5].into()), ssh };
        Settings::resolve(&target, Some(file.path())).await
    }

    #[tokio::test]
    async fn blocks_for_the_name_and_for_the_address_both_apply() {
        let config = "Host node1.*\n User deploy\nHost 198.18.*\n User other\n ProxyJump a,me@[::1]:2200\n";
        let settings = resolve(config, Ssh::default()).await.unwrap();
        assert_eq!((settings.host.as_str(), settings.user.as_str()), ("198.18.0.5", "deploy"));
        let Target { name, ssh, .. } = settings.jump().unwrap();
        assert_eq!((name.as_str(), ssh.user.as_deref(), ssh.port), ("::1", Some("me"), Some(2200)));
        assert_eq!(ssh.args, ["-J", "a"]);
    }

    #[tokio::test]
    async fn the_inventory_beats_the_configuration() {
        let config = "Host node1.*\n HostName public.lab.test\n User deploy\n Port 2222\n ProxyCommand nc %h %p 5%%\n";
        assert_eq!(resolve(config, Ssh::default()).await.unwrap().host, "public.lab.test");
        let ssh = Ssh { host: Some("other.lab.test".into()), user: Some("me".into()), ..Ssh::default() };
        let settings = resolve(config, ssh).await.unwrap();
        assert_eq!(settings.user, "me");
        assert_eq!(settings.proxy_command().unwrap(), "nc other.lab.test 2222 5%");
    }

    #[tokio::test]
    async fn mistakes_are_named() {
        let error = resolve("Host *\n Prot 22\n", Ssh::default()).await.err().unwrap();
        assert!(error.message.contains("line 2: Bad configuration option: prot"), "{error}");
        let error = resolve("", Ssh { args: vec!["bastion".into()], ..Ssh::default() }).await.err().unwrap();
        assert!(error.message.contains("`bastion` in `ssh.args` is not an option"), "{error}");
        let ssh = Ssh { user: Some("a;b".into()), ..Ssh::default() };
        assert!(resolve("ProxyCommand nc %r\n", ssh).await.is_err());
    }

    #[tokio::test]
    async fn a_known_hosts_path_may_hold_a_space() {
        let settings = resolve("UserKnownHostsFile \"/a b/hosts\" /c\n", Ssh::default()).await.unwrap();
        assert_eq!(settings.file_list("userknownhostsfile"), [Path::new("/a b/hosts"), Path::new("/c")]);
    }
}
