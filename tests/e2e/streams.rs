//! Output that cannot be written, and input that is empty, binary or endless. Nothing here connects to a host.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::support::{BINARY, Run, SINGLE, Scratch, command, installer};

const FAULT: &str = "etcd failed to reach any server\n";
const PRINTING: [&[&str]; 11] = [
    &["--help"],
    &["--version"],
    &["plan", "-i", SINGLE],
    &["plan", "-i", SINGLE, "--output", "json"],
    &["inventory", "check", "-i", SINGLE],
    &["inventory", "convert", "-i", SINGLE],
    &["inventory", "list", "-i", SINGLE],
    &["inventory", "schema"],
    &["init", "-"],
    &["explain"],
    &["completions", "bash"],
];

fn into(stdout: impl Into<Stdio>, arguments: &[&str]) -> (Option<i32>, String) {
    let output = command(arguments).stdout(stdout).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

/// A line of bash, in which `$0` is the installer.
fn bash(line: &str) -> Run {
    Run::of(Command::new("bash").args(["-c", line, BINARY]))
}

#[test]
fn output_that_is_lost_fails_the_command() {
    let full = || std::fs::File::options().write(true).open("/dev/full").unwrap();
    for arguments in PRINTING {
        let (status, stderr) = into(full(), arguments);
        assert!(
            status == Some(1) && stderr.contains("cannot write to standard output: No space"),
            "{arguments:?}: {stderr}"
        );
    }
    let (status, stderr) = into(full(), &["plan", "-i", "absent.toml", "--output", "json"]);
    assert!(status == Some(2) && stderr.contains("output.unwritable"), "{stderr}");
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    for arguments in PRINTING {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(into(writer, arguments), (Some(0), String::new()), "{arguments:?}");
    }
}

#[test]
fn nothing_to_read_is_not_a_clean_bill_of_health() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("empty")).unwrap();
    scratch.write("binaries/core", (0..=255).cycle().take(4096).collect::<Vec<u8>>());
    let blanks: [&[u8]; 4] = [b"", b" \r\n\t\n", b"\xff\xfe\r\0\n\0", &[0; 100_000]];
    let files = blanks.iter().enumerate().map(|(index, blank)| scratch.write(&format!("blank/{index}.log"), blank));
    let directories = ["empty", "blank", "binaries"].map(|name| scratch.path(name));
    for path in files.collect::<Vec<_>>().into_iter().chain(directories).chain(["-".into(), "/dev/null".into()]) {
        installer(&["diagnose", &path]).exits(2).says("there was nothing to read");
    }
    let log = scratch.write("binaries/a.log", FAULT);
    installer(&["diagnose", &scratch.path("blank/0.log"), &log]).ok().says("etcd.unreachable-from-pod");
    installer(&["diagnose", &scratch.path("binaries")]).ok().says("etcd.unreachable-from-pod");
}

#[test]
fn diagnose_refuses_what_is_binary_or_endless_and_reads_a_log_with_holes() {
    for path in ["/dev/zero", BINARY] {
        installer(&["diagnose", path]).exits(2).says("binary data");
    }
    bash(r#""$0" diagnose - </dev/zero"#).exits(2).says("binary data");
    bash(r#"yes | "$0" diagnose -"#).exits(2).says("has not ended after 1 GiB");
    let holed = Scratch::new();
    let log = holed.write("a.log", [&[0; 300_000][..], b"\n", FAULT.as_bytes(), &[0; 500], b"more\n"].concat());
    installer(&["diagnose", &log]).ok().says("etcd.unreachable-from-pod");
    // More than is held in memory.
    let long = format!(r#"{{ echo; head -c 17M /dev/zero; echo; echo '{FAULT}'; }} | "$0" diagnose -"#);
    bash(&long).ok().says("etcd.unreachable-from-pod");
}

#[test]
fn no_reader_follows_an_endless_file() {
    let scratch = Scratch::new();
    let vault = "tests/e2e/inventory/fixtures/vault/hosts";
    let program = scratch.write("password", "#!/bin/sh\nexec yes\n");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o700)).unwrap();
    let options: [&[&str]; 6] = [
        &["plan", "-i", "/dev/zero"],
        &["plan", "-i", SINGLE, "--settings", "/dev/zero"],
        &["plan", "-i", vault, "-e", "@/dev/zero"],
        &["plan", "-i", vault, "--vault-password-file", "/dev/zero"],
        &["plan", "-i", vault, "--vault-password-file", &program],
        &["diagnose", "README.md", "--rules", "/dev/zero"],
    ];
    for arguments in options {
        installer(arguments).exits(2).says(" MiB");
    }
    for (setting, why) in [
        ("catalog.services = [{ name = 'a', manifests = ['/dev/zero'] }]", "larger than 32 MiB"),
        ("ca = { certificate = '/dev/zero', key = '/dev/zero' }", "/dev/zero"),
        ("api = { public_name = 'a.test', certificate = { cert = '/dev/zero', key = '/dev/zero' } }", "not a file"),
    ] {
        installer(&["plan", "-i", SINGLE, "--settings", &scratch.write("s.toml", setting)]).exits(2).says(why);
    }
}
