//! Backups that the masters take by themselves, and the cluster's return from one.

use super::run;
use crate::install::{inventory, steps};
use crate::support::{Lab, Run, Running, Scratch, Writer, eventually};

const S3: &str = "http://198.18.0.1:8333";
const SECRET_KEY: &str = "secret/of+the-bucket";

/// The private key's path, and the setting with the public one.
fn new_key(lab: &Lab, scratch: &Scratch) -> (String, String) {
    let path = scratch.path("id");
    let public = lab.seat(&format!("ssh-keygen -q -t ed25519 -N '' -f {path}; cat {path}.pub")).text();
    (path, format!("backups.recipients = ['{public}']"))
}

fn names(listing: Run) -> Vec<String> {
    let backups = listing.ok().events()[0]["backups"].as_array().unwrap().clone();
    backups.iter().map(|backup| backup["name"].as_str().unwrap().to_owned()).collect()
}

fn health_of_backups(status: Run) -> serde_json::Value {
    let rows = status.events().pop().unwrap()["health"].as_array().unwrap().clone();
    rows.into_iter().find(|row| row["component"] == "backups").unwrap()
}

#[test]
#[ignore = "slow: an install, a rotation and a restore"]
fn in_a_directory_they_are_pruned_watched_and_restored_across_a_rotation() {
    let scratch = Scratch::new();
    let write = |settings: &str| scratch.write("site.toml", inventory(settings, &[("m1", "master"), ("n1", "node")]));
    let lab = Lab::fresh(&write(""));
    let (installer, (key, recipients)) = (|words: &[&str]| run(&lab, lab.inventory(), words), new_key(&lab, &scratch));
    write(&format!("{recipients}\nbackups.directory = '/mnt/share'\nbackups.keep = 3"));
    installer(&["apply"]).exits(1).says("/mnt/share does not exist").finding("backup.not-stored");
    lab.host("m1", "mkdir /mnt/share; kubectl create secret generic marker --from-literal=word=remembered").ok();
    installer(&["resume"]).ok();
    let first = names(installer(&["backup", "--list"])).remove(0);
    assert_eq!(health_of_backups(installer(&["status", "--check"]).ok())["detail"], "the last is 0 minutes old");

    // One that is fresh is not taken again, and another cluster's is never deleted.
    let (own, foreign) = (&first[..19], "backup-000000000000-20200101T000000Z.tar.gz.age");
    lab.host("m1", "systemctl is-active installer-backup.timer; systemctl start installer-backup").ok();
    assert_eq!(names(installer(&["backup", "--list"])), [first.as_str()]);
    let age = format!("cd /mnt/share; mv {first} /root; touch {foreign} {own}-2021010{{1,2,3}}T000000Z.tar.gz.age");
    lab.host("m1", &format!("{age}; bash /etc/installer/backup.sh check")).ok();
    assert_eq!(health_of_backups(installer(&["status", "--check"]).exits(1))["healthy"], false);
    lab.host("m1", "systemctl start installer-backup").ok();
    let kept = names(installer(&["backup", "--list"]));
    assert_eq!(
        kept[..3],
        [
            foreign.to_owned(),
            format!("{own}-20210102T000000Z.tar.gz.age"),
            format!("{own}-20210103T000000Z.tar.gz.age")
        ]
    );
    assert_eq!(kept.len(), 4);
    installer(&["restore", "--scheduled", "--identity", &key, "--yes"]).exits(2).says("several clusters");

    let ca = || lab.host("n1", "cat /etc/kubernetes/pki/ca.crt").text();
    let old = ca();
    installer(&["rotate", "ca", "--yes"]).ok();
    assert_eq!(names(installer(&["backup", "--list"]))[2], kept[3]);
    assert_ne!(ca(), old);
    run(&lab, &scratch.write("master.toml", inventory("", &[("m1", "master")])), &["reset", "--yes"]).ok();
    installer(&["restore", "--scheduled", &kept[3], "--identity", &key, "--yes"]).ok().finding("rotation.undone");
    assert_eq!(lab.host("m1", "kubectl get secret marker -o jsonpath={.data.word} | base64 -d").text(), "remembered");
    assert_eq!(ca(), old);

    write("");
    installer(&["apply"]).ok();
    lab.host(
        "m1",
        "! systemctl is-active installer-backup.timer && ! ls /etc/installer/backup* && ls /mnt/share/backup-*",
    )
    .ok();
    assert_eq!(steps(&installer(&["apply", "--dry-run"]).ok(), "would_change"), [""; 0]);
}

fn serve_s3(lab: &Lab, scratch: &Scratch) -> Running {
    let login = format!(r#"{{"accessKey": "backup-key", "secretKey": "{SECRET_KEY}"}}"#);
    let users = scratch.write(
        "s3/users.json",
        format!(r#"{{"identities": [{{"name": "a", "actions": ["Admin"], "credentials": [{login}]}}]}}"#),
    );
    let flags =
        [&format!("-dir={}", scratch.path("s3")), &format!("-s3.config={users}"), "-master.volumeSizeLimitMB=64"];
    let server =
        Running::start(&mut lab.seat_command(
            &[&["weed", "server", "-ip=198.18.0.1", "-s3", "-master.telemetry=false"], &flags[..]].concat(),
        ));
    let create = format!(
        "curl -fsS -m 9 --aws-sigv4 aws:amz:us-east-1:s3 -u backup-key:{SECRET_KEY} -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X PUT {S3}/backups"
    );
    eventually("the bucket", || lab.seat(&create).succeeded().then_some(()));
    server
}

#[test]
#[ignore = "slow, and needs weed"]
fn kubesprays_masters_hand_their_address_over_and_are_all_restored_from_s3() {
    let scratch = Scratch::new();
    let masters: String = (1..=3).map(|number| format!("m{number}.lab.test ip=198.18.0.1{number}\n")).collect();
    let variables = "[all:vars]\nansible_user=root\nkube_network_plugin=flannel\nkube_vip_enabled=true\n\
        kube_vip_controlplane_enabled=true\nkube_vip_address=198.18.0.100\n\
        loadbalancer_apiserver={'address': '{{ kube_vip_address }}', 'port': 6443}\n";
    let only_masters = scratch.write("masters/site.ini", format!("[kube_control_plane]\n{masters}{variables}"));
    let lab = Lab::fresh(&scratch.write(
        "site.ini",
        format!("[kube_control_plane]\n{masters}[kube_node]\nn1.lab.test ip=198.18.0.21\n{variables}"),
    ));
    let (_server, (key, recipients)) = (serve_s3(&lab, &scratch), new_key(&lab, &scratch));
    let bucket = format!(
        "[backups.s3]\nbucket = 'backups'\ndirectory = '/prod'\nendpoint = '{S3}'\naccess_key = 'backup-key'\nsecret_key = {{ file = 'key' }}"
    );
    let settings = [scratch.write("keys.toml", recipients), scratch.write("bucket.toml", bucket)];
    let installer = |words: &[&str]| {
        run(&lab, lab.inventory(), &[words, &["--settings", &settings[0], "--settings", &settings[1]]].concat())
    };

    scratch.write("key", "wrong/of+the-bucket\n");
    installer(&["apply"]).exits(1).says("SignatureDoesNotMatch");
    scratch.write("key", format!("{SECRET_KEY}\n"));
    installer(&["resume"]).ok();

    let writer = Writer::start(&lab, &scratch);
    let rebooted = installer(&["maintain", "--reboot", "--limit", "masters"]).ok();
    writer.finish(&lab);
    assert_eq!(steps(&rebooted, "changed").iter().filter(|step| step.contains("hand-over")).count(), 3);
    installer(&["rotate", "encryption"]).ok();
    lab.host("m1", "kubectl create secret generic marker --from-literal=word=remembered").ok();
    // As at its minute, hours later.
    lab.host("m2", "sed -i 's/if-due/now/' /etc/systemd/system/installer-backup.service; systemctl daemon-reload; systemctl start installer-backup").ok();
    assert_eq!(names(installer(&["backup", "--list"])).len(), 3);
    assert_eq!(health_of_backups(installer(&["status"]))["healthy"], true);

    run(&lab, &only_masters, &["reset", "--yes"]).ok();
    lab.host("m1", "test ! -e /etc/kubernetes/pki/ca.key -a ! -e /var/lib/etcd/member").ok();
    installer(&["restore", "--scheduled", "--identity", &key, "--yes"]).ok();
    assert_eq!(lab.kubectl(&["get", "secret", "marker", "-o", "jsonpath={.data.word}"]).text(), "cmVtZW1iZXJlZA==");
    installer(&["status", "--check"]).ok();
    lab.seat("! grep -r of+the-bucket \"$INSTALLER_STATE_DIR\"").ok();
}
