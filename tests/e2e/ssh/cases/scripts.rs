//! What `Remote` promises, checked on each kind of session.

use std::time::{Duration, Instant};

use installer::remote::{ErrorKind, Input, Remote, Script};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::ssh::site::{NAME, Site, cases, is_root, say};

const PATIENCE: Duration = Duration::from_secs(20);

/// Every byte value, the ones that terminals act on among them.
fn all_bytes(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at * 7 + at / 256) as u8).collect()
}

pub async fn scripts_behave(site: &Site, remote: &dyn Remote) {
    is_root(remote).await;
    let output = remote.run(Script::new("cat; printf out; echo érr >&2; set -e; (exit 7); echo no")).await.unwrap();
    assert_eq!((output.status, output.text().as_str(), output.stderr.as_str()), (7, "out", "érr\n"));
    say(remote, "cd /tmp; export LEFT=over; umask 0; set -u; exec >/dev/null").await;
    let surroundings = "echo $PWD ${LEFT-clean} $(umask) $LC_ALL $HOME $#; [[ ! -t 0 && ! -t 1 && $PATH == *sbin* ]]";
    assert_eq!(say(remote, surroundings).await, "/ clean 0022 C /root 0\n");
    assert_eq!(say(remote, &format!("# {}\r\x03\x04\necho long", "x".repeat(200_000))).await, "long\n");
    assert_eq!(say(remote, "set >&1; declare -f").await.lines().next().map(|line| line.contains('=')), Some(true));
    assert_eq!(say(remote, "").await, "");
    assert_eq!(remote.run(Script::new("if '")).await.unwrap().status, 2);

    let data = all_bytes(3_000_001);
    std::fs::write(site.path("data"), &data).unwrap();
    for input in [Input::Bytes(data.clone()), Input::file(site.path("data"))] {
        assert!(remote.run(Script::new("cat").input(input.clone())).await.unwrap().stdout == data);
        let unread = remote.run(Script::new("exit 3").input(input)).await.unwrap();
        assert_eq!((unread.status, unread.stdout.len()), (3, 0));
    }
    let noisy = remote.run(Script::new("seq 500000 >&2")).await.unwrap().stderr;
    assert!(noisy.starts_with("1\n") && noisy.ends_with("500000") && noisy.len() < 300_000);
}

pub async fn dials_behave(site: &Site, remote: &dyn Remote) {
    let (echo, closed) = (site.port + 7, site.port + 8);
    site.on_host(&format!(
        "systemd-run -q /usr/bin/systemd-socket-activate -l {echo} -a --inetd head -c 300000
         ip neigh replace 198.18.0.250 lladdr 02:ff:00:00:00:fa $(ip route get 198.18.0.250 | grep -o 'dev [^ ]*')
         ip route replace unreachable 198.19.255.1
         until ss -Hltn sport {echo} | grep -q .; do sleep .02; done"
    ));
    for target in ["127.0.0.1", NAME, "127.0.0.1"] {
        echoes(site, remote, target).await;
    }
    // More than any MaxSessions here, so each dropped stream must have freed its session.
    for _ in 0..12 {
        drop(remote.dial("127.0.0.1", echo, PATIENCE).await.unwrap());
    }
    let failures = [
        ("127.0.0.1", closed, PATIENCE, "connection refused"),
        ("198.19.255.1", echo, PATIENCE, "no route to host"),
        ("198.18.0.250", echo, Duration::from_millis(300), "timed out"),
        ("absent.lab.test", echo, PATIENCE, "unresolved name"),
        ("$(reboot) x", echo, PATIENCE, "unresolved name"),
    ];
    futures::future::join_all(failures.map(async |(target, port, time, cause)| {
        let error = remote.dial(target, port, time).await.err().unwrap();
        assert!(error.kind == ErrorKind::Dial && error.message.ends_with(cause), "{error:?} should be {cause}");
    }))
    .await;
    is_root(remote).await;
}

/// Talks to the server that `dials_behave` starts, until that hangs up.
pub async fn echoes(site: &Site, remote: &dyn Remote, target: &str) {
    let (mut reader, mut writer) = tokio::io::split(remote.dial(target, site.port + 7, PATIENCE).await.unwrap());
    let (data, mut echoed) = (all_bytes(300_000), Vec::new());
    tokio::try_join!(writer.write_all(&data), reader.read_to_end(&mut echoed)).unwrap();
    assert!(echoed == data, "{} bytes came back", echoed.len());
}

/// Waits until a test succeeds on the host.
pub async fn until(site: &Site, test: &str) {
    let start = Instant::now();
    while site.on_host(&format!("if {test}; then echo yes; fi")) != "yes" {
        assert!(start.elapsed() < PATIENCE, "never true: {test}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

cases! {
    async fn scripts_and_dials_share_one_connection(site) {
        site.sshd("");
        let remote = site.remote();
        scripts_behave(site, &*remote).await;
        dials_behave(site, &*remote).await;
        assert_eq!(site.logged("Connection from"), 1);
    }

    async fn scripts_run_side_by_side(site) {
        site.sshd("");
        let remote = site.remote();
        let meet = format!("cd /srv/{}; touch met.$$; until (($(ls met.* | wc -l) == 4)); do sleep .05; done", site.user);
        futures::future::join_all([(); 4].map(|()| say(&*remote, &meet))).await;
    }

    async fn nothing_reaches_a_command_line_or_a_log(site) {
        site.sshd("");
        let script = Script::new("cat /proc/[0-9]*/cmdline; journalctl --sync; journalctl # in-the-script");
        let seen = site.remote().run(script.input(Input::Bytes(b"in-the-input".into()))).await.unwrap().text();
        assert!(seen.contains("COMMAND=") && !seen.contains("in-the-script") && !seen.contains("in-the-input"));
    }

    async fn a_script_that_runs_over_is_ended(site) {
        site.sshd("MaxSessions 1");
        let remote = site.remote();
        let script = Script::new(format!("echo $BASHPID >/srv/{}/pid; sleep 600", site.user));
        let error = remote.run(script.timeout(Duration::from_secs(2))).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Timeout);
        until(site, "[ -s $D/pid ] && [ ! -e /proc/$(<$D/pid) ]").await;
        assert_eq!(remote.run(Script::new("cat /dev/zero")).await.unwrap_err().kind, ErrorKind::Transfer);
        is_root(&*remote).await;
    }

    async fn a_script_has_longer_on_an_overloaded_host_and_while_its_input_arrives(site) {
        site.sshd("");
        let remote = site.remote();
        let patient = |text: &str| Script { allows_for_load: true, ..Script::new(text).timeout(Duration::from_secs(2)) };
        site.on_host("echo '0.1 0.1 0.1 999/1000 1' >$D/load; mount --bind $D/load /proc/loadavg");
        let busy = remote.run(patient("sleep 3")).await;
        site.on_host("echo '99 99 99 1/1000 1' >$D/load");
        let idle = remote.run(patient("sleep 8")).await;
        site.on_host("umount -l /proc/loadavg");
        assert_eq!((busy.unwrap().status, idle.unwrap_err().kind), (0, ErrorKind::Timeout));

        site.here("truncate -s 48M big");
        let slowly = Script::new("for _ in {1..6}; do sleep 1; head -c 8M; done | wc -c").input(Input::file(site.path("big")));
        assert_eq!(remote.run(slowly.timeout(Duration::from_secs(5))).await.unwrap().text(), format!("{}\n", 48 << 20));
    }

    async fn an_abandoned_script_does_not_block_the_next(site) {
        site.sshd("MaxSessions 1");
        let remote = site.remote();
        tokio::select! {
            output = remote.run(Script::new(format!("touch /srv/{}/started; sleep 600", site.user))) => panic!("{output:?}"),
            () = until(site, "[ -e $D/started ]") => {}
        }
        is_root(&*remote).await;
    }

    async fn a_cut_input_never_looks_complete(site) {
        site.sshd("");
        let remote = site.remote();
        let script = Script::new(format!(
            "cd /srv/{}; trap 'touch ended' EXIT; touch started; until [ -e go ]; do sleep .05; done; cat >/dev/null && touch whole",
            site.user
        ));
        let error = remote.run(script.clone().input(Input::file(site.path("big")))).await.unwrap_err();
        assert!(error.kind == ErrorKind::Transfer && error.message.contains("big"), "{error:?}");

        site.here("truncate -s 100M big");
        let script = script.input(Input::file(site.path("big")));
        tokio::select! {
            output = remote.run(script.clone()) => panic!("{output:?}"),
            () = until(site, "[ -e $D/started ]") => {}
        }
        site.on_host("touch $D/go");
        until(site, "[ -e $D/ended ]").await;
        site.on_host("[ ! -e $D/whole ]; rm $D/{started,ended,go}");

        let (output, ()) = tokio::join!(remote.run(script), async {
            until(site, "[ -e $D/started ]").await;
            site.here("truncate -s 1 big");
            site.on_host("touch $D/go");
        });
        assert_eq!(output.unwrap_err().kind, ErrorKind::Transfer);
        until(site, "[ -e $D/ended ]").await;
        site.on_host("[ ! -e $D/whole ]");
    }
}
