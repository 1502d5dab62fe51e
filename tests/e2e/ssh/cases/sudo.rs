use installer::remote::ErrorKind::Sudo;
use installer::remote::Script;
use installer::secret::Secret;

use super::scripts::{dials_behave, echoes, scripts_behave};
use crate::ssh::site::{PASSWORD, Site, cases};

fn sudoers(site: &Site, defaults: &str, rule: &str) {
    site.on_host(&format!("printf '%s\\n' \"Defaults:$U {defaults}\" \"$U {rule}\" >/etc/sudoers.d/$U"));
}

cases! {
    async fn a_password_comes_from_the_inventory_or_the_operator(site) {
        site.sshd("");
        site.ssh.sudo_password = Some(Secret::new("not needed"));
        site.works().await;
        sudoers(site, "lecture=always,timestamp_timeout=0", "ALL=(ALL) ALL");
        site.ssh.sudo_password = Some(Secret::new(PASSWORD));
        scripts_behave(site, &*site.remote()).await;
        site.ssh.sudo_password = None;
        site.fails(Sudo, "sudo needs a password").await;
        let asked = site.answer(&["typo", PASSWORD]);
        site.works().await;
        assert_eq!(asked.lock().unwrap().len(), 2);
    }

    async fn a_wrong_password_is_tried_once(site) {
        site.sshd("");
        sudoers(site, "timestamp_timeout=0", "ALL=(ALL) ALL");
        site.ssh.sudo_password = Some(Secret::new("wrong"));
        let remote = site.remote();
        for outcome in futures::future::join_all([(); 6].map(|()| remote.run(Script::new("true")))).await {
            let error = outcome.unwrap_err();
            assert!(error.kind == Sudo && error.message.contains("refused the password"), "{error:?}");
        }
        assert_eq!(site.logged("Starting session"), 1);
    }

    async fn requiretty_gets_a_terminal_that_passes_every_byte(site) {
        site.sshd("MaxSessions 1\nAllowTcpForwarding no");
        sudoers(site, "requiretty,!use_pty", "ALL=(ALL) NOPASSWD: ALL");
        let remote = site.remote();
        scripts_behave(site, &*remote).await;
        dials_behave(site, &*remote).await;
        assert!(site.logged("on pts/") > 0);
    }

    async fn requiretty_works_with_a_password_and_sudos_own_terminal(site) {
        site.sshd("AllowTcpForwarding no");
        sudoers(site, "requiretty,use_pty,timestamp_timeout=0", "ALL=(ALL) ALL");
        site.ssh.sudo_password = Some(Secret::new(PASSWORD));
        let remote = site.remote();
        scripts_behave(site, &*remote).await;
        dials_behave(site, &*remote).await;
        for _ in 0..20 {
            echoes(site, &*remote, "127.0.0.1").await;
        }
    }

    async fn sudos_refusal_is_passed_on(site) {
        site.sshd("PermitTTY no");
        sudoers(site, "requiretty", "ALL=(ALL) NOPASSWD: ALL");
        site.fails(Sudo, "must have a tty").await;
        sudoers(site, "!lecture", "ALL=(ALL) /usr/bin/id");
        site.ssh.sudo_password = Some(Secret::new(PASSWORD));
        site.fails(Sudo, "is not allowed to execute").await;
    }
}
