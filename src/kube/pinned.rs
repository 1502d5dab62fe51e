//! Trust in one particular server certificate, whoever signed it.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

#[derive(Debug)]
pub(super) struct Pinned {
    pub certificate: CertificateDer<'static>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

type Signature = Result<HandshakeSignatureValid, Error>;

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match *shown == self.certificate {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(Error::General("the server's certificate is not the inventory's".to_owned())),
        }
    }

    fn verify_tls12_signature(&self, text: &[u8], cert: &CertificateDer<'_>, it: &DigitallySignedStruct) -> Signature {
        verify_tls12_signature(text, cert, it, &self.algorithms)
    }

    fn verify_tls13_signature(&self, text: &[u8], cert: &CertificateDer<'_>, it: &DigitallySignedStruct) -> Signature {
        verify_tls13_signature(text, cert, it, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
