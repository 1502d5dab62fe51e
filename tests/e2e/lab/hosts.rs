//! The seat and the hosts of a lab that is up.

use nix::sys::signal::Signal;

use crate::support::{Lab, Run, Running, SINGLE, Scratch, eventually};

const HOST: &str = "all-in-one";

#[test]
fn a_host_boots_cleanly_and_bare() {
    let lab = Lab::bare(SINGLE);
    assert_eq!(lab.host(HOST, "systemctl is-system-running --wait").text(), "running");
    lab.host(HOST, "command -v containerd etcd haproxy nft python3").exits(1);
    assert_eq!(lab.seat("ssh -o BatchMode=yes all-in-one.lab.test hostname").text(), "all-in-one.lab.test");
}

#[test]
fn a_host_cannot_change_the_machines_kernel() {
    let lab = Lab::bare(SINGLE);
    // Only the modes are looked at, so that a broken fence fails the test and harms nothing.
    let writable =
        "shopt -s nullglob; find /proc/sys /proc/sysr* -path /proc/sys/net -prune -o -type f -writable -print";
    let writable = lab.host(HOST, writable).text();
    assert!(writable.contains("/proc/sys/vm/overcommit_memory"), "{writable}");
    for file in writable.lines().chain(["/proc/swaps"]) {
        assert_eq!(lab.host(HOST, &format!("stat -fc %T {file}")).text(), "tmpfs", "{file}");
    }
    assert_eq!(lab.host(HOST, "findmnt -no OPTIONS /sys | cut -d, -f1").text(), "ro");
    let capabilities = lab.host(HOST, "setpriv --dump | grep bounding").text();
    assert!(["sys_module", "sys_time", "sys_boot", "sys_rawio"].iter().all(|name| !capabilities.contains(name)));
}

#[test]
fn dns_records_can_be_set_and_removed() {
    let lab = Lab::bare(SINGLE);
    let resolve = |name: &str| lab.host(HOST, &format!("getent ahosts {name} | cut -d' ' -f1 | sort -u | xargs"));
    resolve("other.lab.test").exits(2);
    lab.control(&["dns", "set", "Other.Lab.Test.", "198.18.0.8", "198.18.0.9"]).ok();
    assert_eq!(resolve("other").text(), "198.18.0.8 198.18.0.9");
    lab.dns_set("*.lab.test", "198.18.0.7");
    assert_eq!(resolve("a.b.lab.test").text(), "198.18.0.7");
    assert_eq!(resolve("all-in-one.lab.test").text(), "198.18.0.11");
    lab.dns_rm("*.lab.test");
    lab.control(&["dns", "rm", "other.lab.tst"]).exits(2).says("Did you mean `other.lab.test`?");
    lab.control(&["dns", "set", "a b", "198.18.0.7"]).exits(2).says("not a DNS name");
    lab.dns_rm("other.lab.test");
    resolve("other.lab.test").exits(2);
}

#[test]
fn exec_passes_on_arguments_input_and_status() {
    let lab = Lab::bare(SINGLE);
    for place in [&["exec", "--"][..], &["exec", "--host", HOST, "--"]] {
        let command = |words: &[&str]| lab.control_command(&[place, words].concat());
        let printed = Run::of(&mut command(&["printf", "<%s>", "a b", "$HOME", "", "--name", "'"]));
        assert_eq!(printed.text(), "<a b><$HOME><><--name><'>");
        assert_eq!(Run::with_input(&mut command(&["cat"]), "typed").text(), "typed");
        Run::of(&mut command(&["sh", "-c", "echo oops >&2; exit 42"])).exits(42).says("oops");
        Run::of(&mut command(&["no-such-program"])).exits(127).says("no-such-program");
    }
    lab.control(&["exec", "--host", "all-in-two.lab.test", "true"]).exits(2).says("`all-in-one.lab.test`");
}

#[test]
fn exec_passes_on_signals() {
    let lab = Lab::bare(SINGLE);
    for place in [&["exec", "--"][..], &["exec", "--host", HOST, "--"]] {
        let script = ["bash", "-c", "trap 'exit 7' TERM; echo ready; while sleep 0.1; do :; done"];
        let mut running = Running::start(&mut lab.control_command(&[place, &script].concat()));
        running.wait_for("ready");
        // Not SIGINT, which bash cannot trap if the tests were started in the background.
        running.signal(Signal::SIGTERM);
        running.wait().exits(7);
    }
}

#[test]
fn the_lab_is_sealed() {
    let lab = Lab::bare(SINGLE);
    // Routes are only read: nothing is sent to an address outside.
    assert_eq!(lab.seat("ip -o route | cut -d' ' -f1-3").text(), "198.18.0.0/24 dev lab0");
    assert_eq!(lab.seat("ip -6 route show default").text(), "");
    assert_eq!(lab.seat("ip -br link | cut -d' ' -f1 | cut -d@ -f1 | xargs").text(), "lo lab0 host0");
    lab.seat("getent hosts outside.test").exits(2);

    let machine = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = machine.local_addr().unwrap().port();
    lab.seat(&format!(": </dev/tcp/127.0.0.1/{port}")).exits(1).says("refused");
    lab.host(HOST, &format!(": </dev/tcp/198.18.0.1/{port}")).exits(1).says("refused");
}

#[test]
fn the_seat_has_the_callers_files_but_not_their_credentials() {
    let (lab, scratch) = (Lab::bare(SINGLE), Scratch::new());
    scratch.write("notes", "mine");
    let script = r#"cat notes; echo " $INSTALLER_LAB [$SSH_AUTH_SOCK$https_proxy]" $(ls ~/.ssh)"#;
    let mut command = lab.seat_command(&["sh", "-c", script]);
    command.current_dir(scratch.path("")).env("SSH_AUTH_SOCK", "/agent").env("https_proxy", "http://127.0.0.1:1");
    assert_eq!(Run::of(&mut command).text(), format!("mine {} [] id_ed25519 id_ed25519.pub known_hosts", lab.name()));
    assert!(lab.state_dir().to_string_lossy().contains(lab.name()));
    lab.seat("kubectl version --client && etcdctl version && installer --version").ok();
}

#[test]
fn with_a_power_cut_only_the_disk_survives() {
    let mut lab = Lab::bare(SINGLE);
    lab.discard();
    lab.apt_install(HOST, "nftables");
    let litter = "touch /root/kept /run/lost; ip link add litter type bridge; nft add table ip litter
        echo net.ipv4.ip_forward=1 >/etc/sysctl.d/kept.conf";
    lab.host(HOST, litter).ok();
    let identity = || {
        ["/etc/machine-id", "/proc/sys/kernel/random/boot_id"].map(|file| lab.host(HOST, &format!("cat {file}")).text())
    };
    let before = identity();

    lab.control(&["stop", HOST]).ok();
    lab.host(HOST, "true").exits(2).says("is stopped");
    lab.seat("ssh -o ConnectTimeout=1 all-in-one.lab.test true").exits(255);
    lab.control(&["start", HOST]).ok();

    let after = identity();
    assert!(before[0] == after[0] && before[1] != after[1], "{before:?} {after:?}");
    let state = "ls /root/kept; ls /run | grep -c lost; ip link | grep -c litter; nft list tables; sysctl -n net.ipv4.ip_forward";
    assert_eq!(lab.seat(&format!("ssh all-in-one.lab.test '{state}' | xargs")).text(), "/root/kept 0 0 1");

    lab.control(&["reboot", "--all"]).ok();
    assert_ne!(identity()[1], after[1]);

    let before = identity();
    lab.host(HOST, "systemctl reboot");
    let boot_id = || Some(lab.host(HOST, "cat /proc/sys/kernel/random/boot_id")).filter(|run| run.succeeded());
    eventually("the host to reboot", || boot_id().filter(|run| run.stdout.trim() != before[1]));
    lab.host(HOST, "systemctl is-system-running --wait").ok();

    // A host that shuts itself down can be started too.
    lab.host(HOST, "systemctl poweroff");
    eventually("the host to stop", || lab.control(&["status"]).text().contains("stopped").then_some(()));
    lab.control(&["start", "198.18.0.11"]).ok();
    lab.host(HOST, "test -e /root/kept").ok();
}
