//! A certificate authority: making one, importing one, and issuing from it.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SerialNumber,
};
use time::OffsetDateTime;
use x509_parser::pem::Pem;

use super::Leaf;
use crate::secret::{Secret, random};

const CA_LIFETIME: Duration = Duration::from_secs(3650 * 24 * 3600);
/// Lets a host whose clock is behind accept a new certificate.
const BACKDATE: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Ca {
    /// Its own certificate, and during a rotation then that of the other CA that is trusted.
    pub cert: String,
    pub key: Secret,
}

/// A certificate and its key, both PEM.
#[derive(Clone, Debug)]
pub struct Credential {
    pub cert: String,
    pub key: Secret,
}

/// P-256, which Go computes in assembly. rcgen's default, P-384, slows every handshake in the cluster.
pub(super) fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

impl Ca {
    pub fn generate(name: &str) -> Result<Self> {
        let key = new_key()?;
        let mut params = params(Vec::new(), name, CA_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages =
            vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { cert: params.self_signed(&key)?.pem(), key: Secret::new(key.serialize_pem()) })
    }

    /// Checks that the certificate is a CA's and that the key is its own, which rcgen does not.
    pub fn import(cert: &str, key: &Secret) -> Result<Self> {
        let pem = first_pem(cert)?;
        let parsed = pem.parse_x509().context("it is not a certificate")?;
        ensure!(parsed.is_ca(), "it is not the certificate of a CA");
        ensure!(KeyPair::from_pem(key.expose()).is_ok(), "its key is not an unencrypted PEM key");
        ensure!(key_fits(&parsed, key), "its key does not belong to it");
        Ok(Self { cert: cert.to_owned(), key: key.clone() })
    }

    pub fn issue(&self, leaf: &Leaf, lifetime: Duration) -> Result<Credential> {
        let key = new_key()?;
        let mut params = params(leaf.names.iter().cloned().collect(), &leaf.user, lifetime)?;
        if let Some(group) = &leaf.group {
            params.distinguished_name.push(DnType::OrganizationName, group.as_str());
        }
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        let serves = !leaf.names.is_empty();
        let usages =
            [(serves, ExtendedKeyUsagePurpose::ServerAuth), (leaf.client, ExtendedKeyUsagePurpose::ClientAuth)];
        params.extended_key_usages = usages.into_iter().filter_map(|(wanted, usage)| wanted.then_some(usage)).collect();
        let issuer = Issuer::from_ca_cert_pem(&self.cert, KeyPair::from_pem(self.key.expose())?)?;
        Ok(Credential { cert: params.signed_by(&key, &issuer)?.pem(), key: Secret::new(key.serialize_pem()) })
    }
}

impl Credential {
    /// In Unix seconds.
    pub fn issued_at(&self) -> Option<i64> {
        let pem = first_pem(&self.cert).ok()?;
        Some(pem.parse_x509().ok()?.validity().not_before.timestamp() + BACKDATE.as_secs().cast_signed())
    }
}

/// A certificate's subject, and when it expires.
pub fn expiry(cert: &str) -> Result<(String, OffsetDateTime)> {
    let pem = first_pem(cert)?;
    let cert = pem.parse_x509()?;
    Ok((cert.subject().to_string(), cert.validity().not_after.to_datetime()))
}

fn params(names: Vec<String>, common_name: &str, lifetime: Duration) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    let now = OffsetDateTime::now_utc();
    params.not_before = now - BACKDATE;
    params.not_after = now.checked_add(lifetime.try_into()?).context("the lifetime is too long")?;
    params.serial_number = Some(SerialNumber::from_slice(&random::<16>()));
    Ok(params)
}

/// Each PEM block of a text, without what stands between them.
pub fn certificates(text: &str) -> Vec<String> {
    let block = |rest: &str| {
        let (body, end) = rest.split_once("-----END ")?;
        Some(format!("-----BEGIN {body}-----END {}\n", end.lines().next()?.trim_end()))
    };
    text.split("-----BEGIN ").skip(1).filter_map(block).collect()
}

pub(super) fn first_pem(text: &str) -> Result<Pem> {
    Ok(x509_parser::pem::parse_x509_pem(text.as_bytes()).ok().context("it is not PEM")?.1)
}

pub(super) fn key_fits(cert: &x509_parser::certificate::X509Certificate<'_>, key: &Secret) -> bool {
    KeyPair::from_pem(key.expose()).is_ok_and(|key| key.public_key_raw() == &*cert.public_key().subject_public_key.data)
}
