//! `--allow-local`. The scripts run on this machine, and change nothing.

use std::sync::Arc;
use std::time::Duration;

use installer::cluster::{Cluster, Host, Ssh};
use installer::remote::{ConnectOptions, Connector, ErrorKind, Input, Remote, Script};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;

/// A host for which any attempt at SSH fails without touching the network.
fn host(address: &str, local: bool, allow_local: bool) -> Arc<dyn Remote> {
    let ssh =
        Ssh { local: Some(local), args: vec!["-oProxyCommand=sh -c 'echo over ssh >&2'".into()], ..Ssh::default() };
    let host = Host { name: "here".into(), address: address.parse().ok(), ssh, ..Host::default() };
    let options = ConnectOptions { allow_local, ssh_config: Some("/dev/null".into()), ..Default::default() };
    Connector::new(&options).remote(&Cluster::default(), &host)
}

#[tokio::test]
async fn the_inventory_the_flag_and_the_address_must_all_agree() {
    assert!(nix::unistd::geteuid().is_root(), "this test needs root");
    assert!(std::env::var_os("INSTALLER_LAB").is_none(), "this test needs INSTALLER_LAB unset");
    for remote in [host("127.0.0.1", true, false), host("127.0.0.1", false, true), host("198.19.255.1", true, true)] {
        assert!(remote.run(Script::new("true")).await.unwrap_err().message.contains("over ssh"));
    }
    let remote = host("127.0.0.1", true, true);
    let output = remote.run(Script::new("cat; echo $PPID").input(Input::Bytes(b"parent ".into()))).await.unwrap();
    assert_eq!(output.text(), format!("parent {}\n", std::process::id()));
    let overrun = remote.run(Script::new("sleep 30").timeout(Duration::from_millis(100))).await;
    assert_eq!(overrun.unwrap_err().kind, ErrorKind::Timeout);

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut stream = remote.dial("127.0.0.1", port, Duration::from_secs(5)).await.unwrap();
    drop(listener.accept().await.unwrap());
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
}
