use installer::remote::ErrorKind::{Auth, Connect, HostKey};
use installer::secret::Secret;

use crate::ssh::site::{ADDRESS, NAME, PASSWORD, Site, cases, is_root, say};

/// The bastion listens on the case's port. The next two ports can be reached only from the host itself.
fn hide_behind_bastion(site: &mut Site, bastion: &str) {
    site.sshd(bastion);
    site.sshd_on(site.port + 1, "ListenAddress 127.0.0.1");
    site.sshd_on(site.port + 2, "ListenAddress 127.0.0.1\nAllowTcpForwarding no");
    site.write("known_hosts", &format!("* {}", site.read("host.pub")));
    site.config =
        format!("Host bastion\nHostName {ADDRESS}\nHost *.lab.test\nHostName 127.0.0.1\nPort {}\n", site.port + 2);
}

cases! {
    async fn a_chain_of_jumps_is_followed_and_shared(site) {
        hide_behind_bastion(site, "");
        site.config += &format!("ProxyJump bastion,{}@localhost:{}", site.user, site.port + 1);
        let names = [NAME, "b.lab.test", "c.lab.test"];
        let remotes = site.remotes(names);
        futures::future::join_all(remotes.iter().map(|remote| is_root(&**remote))).await;
        assert_eq!(site.logged("Accepted publickey"), 1);
        assert_eq!(site.on_host("grep -c Accepted.publickey $D/$((P + 1)).log"), "1");
    }

    async fn arguments_from_the_inventory_name_a_jump_or_a_proxy_command(site) {
        hide_behind_bastion(site, "");
        let proxy = format!("ProxyCommand=ssh -F {} -W %h:%p -q bastion", site.path("config").display());
        for args in [["-J", "bastion"], ["-o", &proxy]] {
            site.ssh.args = args.map(Into::into).into();
            assert_eq!(say(&*site.remote(), "echo ${SSH_CONNECTION##* }").await, format!("{}\n", site.port + 2));
        }
        site.ssh.args = vec!["-oProxyCommand=sh -c 'echo token expired >&2'".into()];
        site.fails(Connect, "ProxyCommand failed: token expired").await;
    }

    async fn a_fault_at_the_bastion_is_named_as_such(site) {
        hide_behind_bastion(site, &format!("PermitOpen 127.0.0.1:{}", site.port + 3));
        site.ssh.args = vec!["-Jbastion".into()];
        site.fails(Auth, "jump host bastion does not allow forwarding").await;
        site.ssh.port = Some(site.port + 3);
        site.fails(Connect, "from jump host bastion: connection refused").await;

        site.on_host(": >$D/authorized");
        site.ssh.password = Some(Secret::new(PASSWORD));
        site.fails(Auth, "jump host bastion: cannot log in").await;
        assert_eq!(site.logged("password"), 0, "the hosts' password is not for the bastion");
        site.write("known_hosts", "");
        site.fails(HostKey, "jump host bastion: the host key").await;
    }

    async fn jumps_in_a_circle_end(site) {
        site.config = "Host a\nProxyJump b\nHost *\nProxyJump a".into();
        site.fails(Auth, "loop").await;
    }

    async fn an_absent_server_is_explained(site) {
        site.fails(Connect, "connection refused").await;
        site.ssh.host = Some("absent.lab.test".into());
        site.fails(Connect, "unresolved name").await;
        site.ssh.host = None;
        site.on_host("ip rule add ipproto 6 sport $P blackhole");
        site.sshd("");
        site.config = "ConnectTimeout 1".into();
        site.fails(Connect, "timed out").await;
    }

    async fn a_local_host_in_a_lab_is_reached_only_over_ssh(site) {
        site.sshd("");
        site.ssh.local = Some(true);
        site.works().await;
        assert_eq!(site.logged("Accepted publickey"), 1);
        site.options.allow_local = true;
        site.fails(Auth, "--allow-local in a lab").await;
    }
}
