//! Hosts that are the operator's own machine.

use std::net::IpAddr;

use tokio::process::Command;

use super::channel::Channel;
use super::elevate::GREETER;
use super::error::{ErrorKind, RemoteError, Result};
use super::settings::{ConnectOptions, Target};

/// The host's address, if it is to be worked on without SSH: the inventory, the command line and
/// this machine's interfaces must all agree.
pub async fn address(target: &Target, options: &ConnectOptions) -> Result<Option<IpAddr>> {
    if target.ssh.local != Some(true) || !options.allow_local {
        return Ok(None);
    }
    if std::env::var_os("INSTALLER_LAB").is_some() {
        return Err(RemoteError::new(ErrorKind::Auth, "--allow-local in a lab would install onto the real machine")
            .with_fix("Leave out --allow-local: the lab's host of that name is reached over SSH."));
    }
    let addresses: Vec<IpAddr> = match target.address {
        Some(address) => vec![address.into()],
        None => {
            let found = tokio::net::lookup_host((target.ssh.host.as_deref().unwrap_or(&target.name), 0)).await;
            found.into_iter().flatten().map(|place| place.ip()).collect()
        }
    };
    Ok(addresses.into_iter().filter(is_ours).min_by_key(IpAddr::is_ipv6))
}

fn is_ours(address: &IpAddr) -> bool {
    let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten();
    let mut ours = interfaces.filter_map(|interface| interface.address?.as_sockaddr_in().map(|place| place.ip()));
    address.is_loopback() || ours.any(|own| own == *address)
}

pub fn session(address: IpAddr) -> Result<Channel> {
    let mut command = Command::new("sh");
    // A process group of its own, as sshd gives: ending a script must not end the installer.
    command.args(["-c", &format!("exec {GREETER}")]).process_group(0);
    Channel::of_process(command.env("SSH_CONNECTION", format!("{address} 0 {address} 0")))
        .map_err(|error| RemoteError::new(ErrorKind::Connect, format!("cannot start a shell: {error}")))
}
