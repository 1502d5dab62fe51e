//! Figures for `bench_ssh`.

use std::time::{Duration, Instant};

use installer::remote::{Input, Script};

use crate::ssh::site::{ADDRESS, Site, cases, is_root, say};

const MIB: usize = 256;

async fn median(runs: usize, mut work: impl AsyncFnMut()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        work().await;
        times.push(start.elapsed());
    }
    times.sort();
    times[runs / 2]
}

async fn measure(site: &Site, title: &str) {
    let connect = median(5, async || site.works().await).await;
    let remote = site.remote();
    is_root(&*remote).await;
    let script = median(201, async || drop(say(&*remote, "echo hello").await)).await;
    let upload = Script::new("wc -c").input(Input::file(site.path("data")));
    let upload = median(3, async || {
        assert_eq!(remote.run(upload.clone()).await.unwrap().text(), format!("{}\n", MIB << 20));
    });
    let speed = MIB as f64 / upload.await.as_secs_f64();
    let dial = median(11, async || drop(remote.dial("127.0.0.1", 22, Duration::from_secs(5)).await.unwrap())).await;
    println!("{title}: first script {connect:.0?}, script {script:.1?}, upload {speed:.0} MiB/s, dial {dial:.1?}");
}

cases! {
    async fn figures(site) {
        site.here(&format!("head -c {MIB}M /dev/urandom >data"));
        site.sshd("");
        site.sshd_on(site.port + 1, "MaxSessions 1\nAllowTcpForwarding no");
        println!();
        measure(site, "direct, sudo").await;
        let ssh = format!("ssh -F config -c aes128-gcm@openssh.com {ADDRESS}");
        let login = median(5, async || drop(site.here(&format!("{ssh} sudo true")))).await;
        let upload = median(3, async || drop(site.here(&format!("{ssh} sudo wc -c <data")))).await - login;
        println!("OpenSSH's client: a command {login:.0?}, upload {:.0} MiB/s", MIB as f64 / upload.as_secs_f64());

        site.ssh.port = Some(site.port + 1);
        site.ssh.args = vec![format!("-J{ADDRESS}")];
        measure(site, "bastion, MaxSessions 1, no forwarding").await;
        site.ssh = Default::default();
        site.on_host("echo \"Defaults:$U requiretty\" >>/etc/sudoers.d/$U");
        measure(site, "direct, requiretty").await;
    }
}
