//! What a host's certificates say, and whether its own CAs signed them.

use x509_parser::prelude::{Pem, X509Certificate};

use crate::diagnose::observations::Certificate;
use crate::digest::sha256_hex;
use crate::pki::certificates;

/// The first certificate in each of the files, which are given by path and text.
pub(super) fn read<'a>(files: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Certificate> {
    let files: Vec<(&str, &str)> = files.collect();
    let has_second = |path: &str| files.iter().any(|file| file.0 == path && certificates(file.1).len() > 1);
    let first = |(path, text): (&'a str, &'a str)| Some((path, Pem::iter_from_buffer(text.as_bytes()).next()?.ok()?));
    let pems: Vec<(&str, Pem)> = files.iter().copied().filter_map(first).collect();
    let parsed: Vec<_> = pems.iter().filter_map(|(path, pem)| Some((*path, pem, pem.parse_x509().ok()?))).collect();
    let describe = |(path, pem, certificate): &(&str, &Pem, X509Certificate)| {
        let all = parsed.iter().map(|(.., other)| other);
        let mut issuers =
            all.filter(|ca| ca.is_ca() && ca.subject().as_raw() == certificate.issuer().as_raw()).peekable();
        let has_signed = |ca: &X509Certificate| certificate.verify_signature(Some(ca.public_key())).is_ok();
        Certificate {
            path: (*path).to_owned(),
            subject: certificate.subject().to_string(),
            issuer: certificate.issuer().to_string(),
            is_ca: certificate.is_ca(),
            has_second: has_second(path),
            names: crate::pki::served_names(certificate).into_iter().collect(),
            not_before: certificate.validity().not_before.timestamp(),
            not_after: certificate.validity().not_after.timestamp(),
            sha256: sha256_hex(&pem.contents),
            verifies: issuers.peek().is_some().then(|| issuers.any(has_signed)),
        }
    };
    parsed.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::{Ca, LEAF_LIFETIME, Leaf};

    #[test]
    fn tells_a_ca_from_another_with_its_name() {
        let (ours, other) = (Ca::generate("kubernetes").unwrap(), Ca::generate("kubernetes").unwrap());
        let leaf = Leaf::server("api", ["api.test".to_owned(), "192.0.2.1".to_owned()]);
        let [good, bad] = [&ours, &other].map(|ca| ca.issue(&leaf, LEAF_LIFETIME).unwrap().cert);
        let found = read([("ca", &*ours.cert), ("good", &good), ("bad", &bad), ("empty", "")].into_iter());
        assert_eq!(found.iter().map(|one| one.verifies).collect::<Vec<_>>(), [Some(true), Some(true), Some(false)]);
        assert!(found[1].names.contains(&"192.0.2.1".to_owned()) && found[1].names.contains(&"api.test".to_owned()));
    }
}
