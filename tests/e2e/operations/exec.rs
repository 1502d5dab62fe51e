//! `installer exec`, on bare hosts.

use crate::install::inventory;
use crate::support::{Lab, Scratch, eventually};

#[test]
fn a_command_arrives_intact_and_any_failure_shows() {
    let scratch = Scratch::new();
    let lab =
        Lab::fresh(&scratch.write("site.toml", inventory("", &[("m1", "master"), ("n1", "node"), ("n2", "node")])));
    let exec = |words: &[&str]| lab.installer(&[&["exec", "-i", lab.inventory()], words].concat());

    let odd = ["a  b", "$(id)", "'\"\\", "*", "", "-n\n\x1b[2J"];
    let events =
        exec(&[&["--output", "json", "--limit", "n1", "--", "printf", "%s|"], &odd[..]].concat()).ok().events();
    assert_eq!((events.len(), events[0]["stdout"].as_str()), (2, Some(&*(odd.join("|") + "|"))));
    let folded = exec(&["--", "sh", "-c", r#"printf '%.1s\033\n' "$(hostname)"; [ "$(hostname)" != m1.lab.test ]"#]);
    let expected = "== m1.lab.test (exit status 1)\nm\\u{1b}\n== n1.lab.test, n2.lab.test (exit status 0)\nn\\u{1b}\n";
    assert_eq!(folded.exits(1).stdout, expected);
    exec(&["--limit", "n3", "--", "true"]).exits(2).says("No host in the inventory matches");
    exec(&["--dry-run", "--", "touch", "/ran"]).ok();
    exec(&["--", "test", "!", "-e", "/ran"]).ok();

    let wait = "touch /waiting; until [ -e /go ]; do sleep 0.1; done";
    let first = lab.spawn(&["exec", "-i", lab.inventory(), "--limit", "n1", "--", "sh", "-c", wait]);
    eventually("the first command", || lab.host("n1", "test -e /waiting").succeeded().then_some(()));
    exec(&["--", "true"]).exits(3).says("lock.held");
    exec(&["--no-lock", "--", "touch", "/go"]).ok();
    first.wait().ok();

    lab.host("n2", "systemctl stop 'ssh*'").ok();
    exec(&["--", "touch", "/ran"]).exits(1).says("== n2.lab.test (no result)");
    lab.host("n1", "test -e /ran").ok();
}
