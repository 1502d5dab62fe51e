//! Whether a certificate can stay.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

use super::authority::{Ca, Credential, first_pem, key_fits};
use super::leaf::Leaf;

/// After any run, every certificate has more than a year left.
const RENEW_WITHIN: Duration = Duration::from_secs(450 * 24 * 3600);

impl Leaf {
    /// Fails with the reason why `existing` must be replaced.
    pub fn accepts(&self, existing: &Credential, ca: &Ca) -> Result<()> {
        let (pem, ca_pem) = (first_pem(&existing.cert)?, first_pem(&ca.cert)?);
        let (cert, ca) = (pem.parse_x509()?, ca_pem.parse_x509()?);
        ensure!(cert.verify_signature(Some(ca.public_key())).is_ok(), "another CA signed it");
        ensure!(key_fits(&cert, &existing.key), "its key does not belong to it");
        let left = cert.validity().time_to_expiration().unwrap_or_default();
        ensure!(left.is_positive(), "it is not valid now");
        ensure!(left > RENEW_WITHIN, "it expires in {} days", left.whole_days());
        let user = cert.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
        let group = cert.subject().iter_organization().next().and_then(|name| name.as_str().ok());
        ensure!(user == Some(&self.user) && group == self.group.as_deref(), "its subject differs");
        ensure!(served_names(&cert) == self.names, "its names differ");
        Ok(())
    }
}

pub(crate) fn served_names(cert: &X509Certificate<'_>) -> BTreeSet<String> {
    let extension = cert.subject_alternative_name().ok().flatten();
    let names = extension.iter().flat_map(|extension| &extension.value.general_names);
    names
        .filter_map(|name| match name {
            GeneralName::DNSName(name) => Some((*name).to_owned()),
            GeneralName::IPAddress(bytes) => {
                let v4 = <[u8; 4]>::try_from(*bytes).map(IpAddr::from);
                v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from)).ok().map(|address| address.to_string())
            }
            _ => None,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::{LEAF_LIFETIME, ROUTER_LIFETIME};

    fn server(names: &[&str]) -> Leaf {
        Leaf::server("api", names.iter().map(|name| name.to_string()))
    }

    #[test]
    fn a_certificate_is_kept_until_something_about_it_is_wrong() {
        let (ca, other) = (Ca::generate("one").unwrap(), Ca::generate("one").unwrap());
        let leaf = server(&["api.test", "192.0.2.1"]);
        let good = ca.issue(&leaf, ROUTER_LIFETIME).unwrap();
        let reason = |leaf: &Leaf, held: &Credential, ca: &Ca| leaf.accepts(held, ca).unwrap_err().to_string();

        leaf.accepts(&good, &ca).unwrap();
        assert_eq!(reason(&leaf, &good, &other), "another CA signed it");
        assert_eq!(reason(&server(&["api.test"]), &good, &ca), "its names differ");
        let old = ca.issue(&leaf, Duration::from_secs(30 * 24 * 3600 + 60)).unwrap();
        assert_eq!(reason(&leaf, &old, &ca), "it expires in 30 days");
        assert_eq!(reason(&leaf, &Credential { key: old.key, ..good }, &ca), "its key does not belong to it");
    }

    #[test]
    fn keys_are_p256() {
        let ca = Ca::generate("one").unwrap();
        for key in [ca.issue(&server(&["a"]), LEAF_LIFETIME).unwrap().key, ca.key] {
            assert_eq!(rcgen::KeyPair::from_pem(key.expose()).unwrap().algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
        }
    }

    #[test]
    fn certificates_are_backdated_and_have_their_own_serials() {
        let ca = Ca::generate("one").unwrap();
        let pems = [(); 2].map(|()| first_pem(&ca.issue(&server(&["a"]), LEAF_LIFETIME).unwrap().cert).unwrap());
        let [first, second] = [pems[0].parse_x509().unwrap(), pems[1].parse_x509().unwrap()];
        assert_ne!(first.serial, second.serial);
        let span = first.validity().not_after.timestamp() - first.validity().not_before.timestamp();
        assert_eq!(span, 365 * 24 * 3600 + 3600);
    }
}
