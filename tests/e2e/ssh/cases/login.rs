use std::process::Stdio;

use installer::remote::ErrorKind::{Auth, Connect};
use installer::remote::Script;
use installer::secret::Secret;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::ssh::site::{PASSWORD, Site, cases, is_root};

/// Holds `keys`, whose private files are then removed.
async fn agent(site: &mut Site, keys: &str) -> Child {
    let mut command = Command::new("ssh-agent");
    let mut agent =
        command.arg("-Da").arg(site.path("agent")).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    agent.stdout.as_mut().unwrap().read_u8().await.unwrap();
    site.here(&format!("SSH_AUTH_SOCK=agent ssh-add -q {keys}; rm {keys}"));
    site.config = "IdentityAgent $H/agent\n".into();
    agent
}

cases! {
    async fn every_kind_of_key_file_works(site) {
        site.sshd("PubkeyAcceptedAlgorithms rsa-sha2-512,rsa-sha2-256,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384");
        for (name, args) in [("rsa", "rsa -b 2048"), ("aws", "rsa -b 2048 -m PEM"), ("ec", "ecdsa"), ("p8", "ecdsa -b 384 -m PKCS8")] {
            site.keygen(name, &format!("-N '' -t {args}"));
            site.upload(&format!("{name}.pub"), "authorized");
            site.here(&format!("rm {name}.pub"));
            site.ssh.key = Some(site.path(name));
            site.works().await;
        }
    }

    async fn root_needs_no_sudo(site) {
        site.sshd("");
        site.ssh.user = Some("root".into());
        let output = site.remote().run(Script::new("echo $EUID ${SUDO_USER-direct}")).await.unwrap();
        assert_eq!(output.text(), "0 direct\n");
    }

    async fn a_refused_login_says_what_was_tried_and_is_not_repeated(site) {
        site.sshd("");
        site.on_host(": >$D/authorized");
        site.ssh.key = Some(site.path("absent"));
        let error = site.fails(Auth, "absent (No such file").await;
        assert!(error.message.contains("/id") && error.message.contains("takes publickey, password"));
        let remote = site.remote();
        remote.run(Script::new("true")).await.unwrap_err();
        tokio::time::sleep(std::time::Duration::from_millis(1200)).await;
        remote.run(Script::new("true")).await.unwrap_err();
        assert_eq!(site.logged("Connection from"), 2);
    }

    async fn an_encrypted_key_is_unlocked_once_for_all_hosts(site) {
        site.sshd("");
        site.here("ssh-keygen -qp -a 2 -f id -N 'open sesame'; rm id.pub");
        site.keygen("unwanted", "-t ed25519 -a 2 -N other");
        site.config = "IdentityFile $H/unwanted\nIdentityFile $H/id".into();
        site.fails(Auth, "id (needs its passphrase)").await;

        let asked = site.answer(&["typo", "open sesame"]);
        let [a, b] = site.remotes(["a", "b"]);
        tokio::join!(is_root(&*a), is_root(&*b));
        let asked = asked.lock().unwrap().clone();
        assert!(asked.len() == 2 && asked.iter().all(|it| it.contains("/id") && it.ends_with("[hidden]")), "{asked:?}");

        site.options.prompter = None;
        site.ssh.key_passphrase = Some(Secret::new("wrong"));
        site.fails(Auth, "id (wrong passphrase)").await;
        site.ssh.key_passphrase = Some(Secret::new("open sesame"));
        site.works().await;
        site.keygen("pem", "-t rsa -b 2048 -m PEM -N 'open sesame'");
        site.upload("pem.pub", "authorized");
        site.ssh.key = Some(site.path("pem"));
        site.works().await;
    }

    async fn the_agent_signs_with_sha2(site) {
        site.sshd("PubkeyAcceptedAlgorithms rsa-sha2-512,rsa-sha2-256,ssh-ed25519");
        site.keygen("rsa", "-t rsa -b 2048 -N ''");
        let _agent = agent(site, "id rsa").await;
        site.works().await;
        site.upload("rsa.pub", "authorized");
        site.works().await;
        site.config += "IdentitiesOnly yes\n";
        site.fails(Auth, "no key or password").await;
        site.config += "IdentityFile $H/rsa.pub";
        site.works().await;
    }

    async fn a_crowded_agent_does_not_hide_the_named_key(site) {
        site.sshd("MaxAuthTries 2");
        site.here("for key in k1 k2 k3; do ssh-keygen -qt ed25519 -N '' -C $key -f $key; done");
        let _agent = agent(site, "k1 k2 k3").await;
        assert!(site.fails(Auth, "k1 in the agent").await.fix.unwrap().contains("MaxAuthTries"));
        site.ssh.key = Some(site.path("id"));
        site.works().await;
    }

    async fn user_certificates_work_from_files_and_from_the_agent(site) {
        site.keygen("ca", "-t ed25519 -N ''");
        site.keygen("rsa", "-t rsa -b 2048 -N ''");
        site.upload("ca.pub", "ca.pub");
        site.sshd("TrustedUserCAKeys $D/ca.pub\nAuthorizedKeysFile none");
        site.fails(Auth, "/id").await;
        site.here(&format!("ssh-keygen -q -s ca -I me -n {} id.pub rsa.pub; mv id-cert.pub badge", site.user));
        for config in ["CertificateFile $H/badge", "IdentityFile $H/rsa"] {
            site.config = config.into();
            site.works().await;
        }
        let _agent = agent(site, "rsa").await;
        site.works().await;
    }

    async fn a_password_comes_from_the_inventory_or_the_operator(site) {
        site.sshd("PubkeyAuthentication no");
        site.fails(Auth, "no key or password").await;
        site.ssh.password = Some(Secret::new(PASSWORD));
        site.works().await;
        site.ssh.password = Some(Secret::new("wrong one"));
        assert!(!site.fails(Auth, "tried a password").await.message.contains("wrong one"));
        assert_eq!(site.logged("Failed password"), 1);

        site.ssh.password = None;
        let asked = site.answer(&[PASSWORD]);
        let [a, b] = site.remotes(["a", "b"]);
        tokio::join!(is_root(&*a), is_root(&*b));
        assert_eq!(asked.lock().unwrap().len(), 1);
    }

    async fn a_key_and_then_pam_may_both_be_required(site) {
        site.sshd("UsePAM yes\nKbdInteractiveAuthentication yes\nAuthenticationMethods publickey,keyboard-interactive");
        site.fails(Auth, "accepted, but not enough").await;
        site.ssh.password = Some(Secret::new(PASSWORD));
        site.works().await;
    }

    async fn pams_reason_is_passed_on_and_a_booting_host_is_tried_again(site) {
        site.on_host(
            r#"echo 'System is booting up. Unprivileged users are not permitted to log in yet.' >$D/nologin
               printf '%s\n' "account requisite pam_nologin.so file=$D/nologin" '@include sshd' >/etc/pam.d/$U"#,
        );
        site.sshd(&format!("UsePAM yes\nPAMServiceName {}", site.user));
        assert!(site.fails(Connect, "System is booting up").await.is_passing());
        site.on_host("rm $D/nologin");
        site.works().await;
        site.on_host("until chage -E 1 $U; do sleep .1; done");
        site.fails(Auth, "account has expired").await;
    }

    async fn hardened_algorithm_lists_are_met(site) {
        for config in ["Ciphers aes256-ctr\nKexAlgorithms ecdh-sha2-nistp384", "KexAlgorithms diffie-hellman-group14-sha256"] {
            site.sshd(config);
            site.works().await;
            site.port += 1;
        }
        site.sshd("Ciphers 3des-cbc");
        site.fails(Auth, "only 3des-cbc").await;
    }
}
