//! Servers that are strict, noisy, odd or gone.

use std::time::Duration;

use installer::remote::ErrorKind::{Auth, Dropped};
use installer::remote::{Input, Script};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::scripts::{dials_behave, scripts_behave, until};
use crate::ssh::site::{ADDRESS, cases, is_root, say};

cases! {
    async fn one_session_without_forwarding_is_enough(site) {
        site.sshd("MaxSessions 1\nDisableForwarding yes");
        let remote = site.remote();
        let answers = futures::future::join_all((0..30).map(async |n| say(&*remote, &format!("sleep .01; echo {n}")).await)).await;
        assert_eq!(answers, (0..30).map(|n| format!("{n}\n")).collect::<Vec<_>>());
        assert_eq!(site.logged("Connection from"), 1);
        scripts_behave(site, &*remote).await;
        dials_behave(site, &*remote).await;
    }

    async fn a_server_that_gives_no_shell_is_explained(site) {
        site.sshd("MaxSessions 0");
        site.fails(Auth, "no session").await;
        site.port += 1;
        site.sshd("ForceCommand echo Please log in as the user ec2-user");
        site.fails(Auth, "Please log in as the user ec2-user").await;
    }

    async fn being_turned_away_by_max_startups_is_waited_out(site) {
        site.sshd("MaxStartups 1");
        let mut earlier_client = TcpStream::connect((ADDRESS, site.port)).await.unwrap();
        earlier_client.read_u8().await.unwrap();
        let remotes = site.remotes(["a", "b", "c"]);
        tokio::join!(futures::future::join_all(remotes.iter().map(|remote| is_root(&**remote))), async {
            until(site, "grep -qi maxstartups $D/$P.log").await;
            drop(earlier_client);
        });
    }

    async fn banners_and_noisy_start_up_files_do_no_harm(site) {
        site.on_host(
            r#"echo 'Authorised use only' >$D/banner; mkdir /home/$U/.ssh; echo 'echo from rc' >/home/$U/.ssh/rc
               echo 'set -x; echo warning >&2; printf "\377\0no newline"; export TMOUT=1 LC_ALL=xx PATH=/usr/bin' >/home/$U/.bashrc"#,
        );
        site.sshd("Banner $D/banner");
        scripts_behave(site, &*site.remote()).await;
    }

    async fn any_login_shell_will_do(site) {
        site.on_host(
            "apt-get install -qy --no-install-recommends fish zsh tcsh; cd /home/$U; mkdir -p .config/fish
             echo 'echo hello' | tee .zshenv .tcshrc .config/fish/config.fish; chown -R $U .",
        );
        site.sshd("");
        for shell in ["fish", "zsh", "tcsh", "dash"] {
            site.on_host(&format!("until usermod -s /usr/bin/{shell} $U; do sleep .1; done"));
            let remote = site.remote();
            is_root(&*remote).await;
            assert_eq!(say(&*remote, r#"echo '!a\b' "${BASH_VERSION:+bash}""#).await, "!a\\b bash\n");
        }
    }

    async fn a_dropped_connection_is_made_again(site) {
        site.sshd("");
        site.ssh.user = Some("root".into());
        let remote = site.remote();
        assert_eq!(remote.run(Script::new("kill -KILL $PPID; sleep 5")).await.unwrap_err().kind, Dropped);
        is_root(&*remote).await;
        remote.close().await;
        is_root(&*remote).await;
        assert_eq!(site.logged("Accepted publickey"), 3);
    }

    async fn a_cut_network_is_noticed_while_waiting_and_while_uploading(site) {
        site.sshd("");
        site.config = "ServerAliveInterval 1\nServerAliveCountMax 2".into();
        site.here("truncate -s 20G big");
        let remote = site.remote();
        let cut = format!("ip rule add ipproto 6 sport {} blackhole; cat >/dev/null", site.port);
        for input in [Input::None, Input::file(site.path("big"))] {
            let script = Script::new(&cut).input(input).timeout(Duration::from_secs(40));
            assert_eq!(remote.run(script).await.unwrap_err().kind, Dropped);
            site.on_host("ip rule del ipproto 6 sport $P blackhole");
            is_root(&*remote).await;
        }
    }

    async fn an_unread_stream_does_not_stall_scripts(site) {
        site.sshd("");
        let flood = site.port + 1;
        site.on_host(&format!("systemd-run -q /usr/bin/systemd-socket-activate -l {flood} -a --inetd cat /dev/zero"));
        until(site, &format!("ss -Hltn sport {flood} | grep -q .")).await;
        let remote = site.remote();
        let mut stream = remote.dial("127.0.0.1", flood, Duration::from_secs(20)).await.unwrap();
        until(site, &format!("! ss -Htn state established sport {flood} | grep -q .")).await;
        is_root(&*remote).await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.unwrap_err();
    }

    async fn keys_are_exchanged_again_during_an_upload(site) {
        site.sshd("RekeyLimit 4M");
        site.here("head -c 20M /dev/urandom >data");
        let output = site.remote().run(Script::new("sha256sum").input(Input::file(site.path("data")))).await.unwrap();
        assert_eq!(output.text().trim(), site.here("sha256sum <data"));
    }
}
