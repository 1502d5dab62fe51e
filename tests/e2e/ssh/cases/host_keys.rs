use installer::remote::ErrorKind::HostKey;

use crate::ssh::site::{ADDRESS, NAME, Site, cases, is_root};

fn certify_host(site: &Site, args: &str) {
    site.here(&format!(
        "[ -e ca ] || ssh-keygen -q -t ed25519 -N '' -f ca; ssh-keygen -q -s ca -I host -h {args} host.pub"
    ));
    site.upload("host-cert.pub", &format!("{}-cert.pub", site.port));
    site.write("known_hosts", &format!("@cert-authority [*.lab.test]:* {}", site.read("ca.pub")));
    site.sshd("HostCertificate $D/$P-cert.pub".replace("$P", &site.port.to_string()).as_str());
}

cases! {
    async fn hashed_names_wildcards_and_ports_are_honoured(site) {
        site.sshd("");
        let (key, port) = (site.read("host.pub"), site.port);
        site.write("known_hosts", &format!("[{NAME}]:{port} {key}"));
        site.here("ssh-keygen -Hf known_hosts; ! grep -q lab.test known_hosts");
        site.works().await;
        for known in [format!("other,[198.18.0.1?]:{port}"), format!("[*.LAB.test]:{port}"), NAME.to_owned()] {
            site.write("known_hosts", &format!("# comment\r\nnonsense\n{known} {key}"));
            site.works().await;
        }
        for other in [format!("[{NAME}]:1"), format!("[*.lab.test]:{port},![server.*]:{port}")] {
            site.write("known_hosts", &format!("{other} {key}"));
            site.fails(HostKey, "is not known").await;
        }
        site.write("known_hosts", &format!("nickname {key}"));
        site.config = "HostKeyAlias nickname".into();
        site.works().await;
    }

    async fn the_known_type_of_key_is_asked_for(site) {
        for kind in ["rsa", "ecdsa"] {
            site.keygen(kind, &format!("-t {kind} -N ''"));
            site.upload(kind, kind);
        }
        site.sshd("HostKey $D/rsa\nHostKey $D/ecdsa");
        for kind in ["rsa", "ecdsa"] {
            site.write("known_hosts", &format!("* {}", site.read(&format!("{kind}.pub"))));
            site.works().await;
        }
    }

    async fn an_unknown_key_needs_consent(site) {
        site.sshd("");
        site.write("known_hosts", "# no newline at the end");
        site.fails(HostKey, &site.fingerprint("host")).await;
        site.answer(&["no"]);
        site.fails(HostKey, "is not known").await;
        let asked = site.answer(&["yes"]);
        site.config = "StrictHostKeyChecking yes".into();
        site.fails(HostKey, "is not known").await;
        assert_eq!((site.logged("Accepted publickey"), asked.lock().unwrap().len()), (0, 0));

        site.config = "HashKnownHosts yes".into();
        site.works().await;
        site.works().await;
        let asked = asked.lock().unwrap();
        assert!(asked.len() == 1 && asked[0].contains(&site.fingerprint("host")), "{asked:?}");
        assert!(site.here(&format!("ssh-keygen -f known_hosts -F '[{ADDRESS}]:{}'", site.port)).contains("|1|"));
    }

    async fn consent_can_come_from_a_flag_or_the_configuration(site) {
        site.sshd("");
        site.here("rm known_hosts");
        site.ssh.args = ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"].map(Into::into).into();
        site.works().await;
        site.ssh.args.clear();
        site.config = "StrictHostKeyChecking accept-new\nUserKnownHostsFile $H/new/hosts".into();
        site.works().await;
        site.config.clear();
        site.options.accept_new_host_keys = true;
        is_root(&*site.remote()).await;
        assert_eq!(site.read("known_hosts"), site.read("new/hosts"));
    }

    async fn a_changed_key_is_always_refused(site) {
        site.sshd("");
        site.keygen("old", "-t ed25519 -N ''");
        site.write("known_hosts", &format!("\n[{NAME}]:{} {}", site.port, site.read("old.pub")));
        site.options.accept_new_host_keys = true;
        site.config = "StrictHostKeyChecking no".into();
        site.answer(&["yes"]);
        let error = site.fails(HostKey, "known_hosts:2").await;
        assert!(["old", "host"].iter().all(|key| error.message.contains(&site.fingerprint(key))));
        assert_eq!(site.logged("Accepted publickey"), 0);
        site.here(error.fix.unwrap().split('`').nth(1).unwrap());
        site.works().await;
    }

    async fn a_revoked_key_is_refused_though_known(site) {
        site.sshd("");
        site.write("known_hosts", &format!("* {0}@revoked * {0}", site.read("host.pub")));
        site.fails(HostKey, "is revoked").await;
    }

    async fn a_certificate_authority_vouches_for_a_host(site) {
        certify_host(site, &format!("-n {NAME}"));
        site.works().await;
        site.write("known_hosts", &format!("{}@revoked * {}", site.read("known_hosts"), site.read("ca.pub")));
        site.fails(HostKey, "authority").await;
    }

    async fn a_flawed_host_certificate_vouches_for_nothing(site) {
        certify_host(site, "-n other.lab.test");
        site.fails(HostKey, "is for other.lab.test").await;
        site.port += 1;
        certify_host(site, &format!("-n {NAME} -V -2d:-1d"));
        site.fails(HostKey, "has expired").await;
        site.write("known_hosts", &format!("@cert-authority * {}", site.read("id.pub")));
        site.fails(HostKey, "unknown authority").await;
    }
}
