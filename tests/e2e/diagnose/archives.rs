//! Bundles that other people made.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{EntryType, Header};

use super::{diagnose, diagnose_text, ids};
use crate::support::Scratch;

const LOG: &str = "etcd failed to reach any server\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// One entry. Its name goes in as it is, past the library's own checks.
fn packed(name: &str, text: &str, edit: impl FnOnce(&mut Header)) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(text.len() as u64);
    edit(&mut header);
    header.set_cksum();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append(&header, text.as_bytes()).unwrap();
    gzip(&archive.into_inner().unwrap())
}

#[test]
fn an_archive_or_a_rotated_log_is_read_from_a_file_or_a_pipe() {
    let scratch = Scratch::new();
    for (name, bytes) in [("logs.tar.gz", packed("logs/a.log", LOG, |_| ())), ("a.log.gz", gzip(LOG.as_bytes()))] {
        assert_eq!(ids(&diagnose(&scratch.write(name, &bytes)).ok().findings()), ["etcd.unreachable-from-pod"]);
        assert_eq!(ids(&diagnose_text(&bytes)), ["etcd.unreachable-from-pod"]);
    }
}

#[test]
fn a_bad_bundle_is_refused_with_the_reason() {
    let good = packed("a.log", LOG, |_| ());
    let mut wrong_checksum = good.clone();
    wrong_checksum[good.len() - 6] ^= 1;
    let link = |header: &mut Header| {
        header.set_entry_type(EntryType::Symlink);
        header.set_link_name("../outside").unwrap();
    };
    let scratch = Scratch::new();
    for (bytes, reason) in [
        (good[..good.len() / 2].to_vec(), "damaged"),
        (wrong_checksum, "damaged"),
        (b"<html>Not found</html>".to_vec(), "damaged"),
        (packed("a.log", LOG, |header| header.set_size(2 << 30)), "limit of 1 GiB"),
        ([good.clone(), gzip(&vec![0; 16 << 20]).repeat(65)].concat(), "limit of 1 GiB"),
        (packed("a/../../outside", LOG, |_| ()), "leaves the bundle's directory"),
        (packed("/outside", LOG, |_| ()), "leaves the bundle's directory"),
        (packed("link", "", link), "leaves the bundle's directory"),
        (packed("evidence/manifest.json", r#"{"format": "installer-evidence", "version": 3}"#, |_| ()), "version 3"),
    ] {
        let run = diagnose(&scratch.write("evidence.tar.gz", bytes)).exits(2).says(reason);
        assert_eq!(ids(&run.findings()), ["evidence.refused"]);
    }
    diagnose(&scratch.path("absent")).exits(2).finding("evidence.unreadable");
}
