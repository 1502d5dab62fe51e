//! Both ends of a TLS connection through the balancer: a stand-in API server, and a client that notes
//! which certificate it was shown.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::host::HostClient;
use crate::probe::facts::Certificate;
use crate::remote::Stream;

const PATIENCE: Duration = Duration::from_secs(2);

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Says `ok` to any request, as a ready API server does to `/readyz`.
#[derive(Clone)]
pub(super) struct StandIn {
    acceptor: TlsAcceptor,
    pub fingerprint: String,
}

impl StandIn {
    pub fn new(names: Vec<String>) -> Result<Self> {
        let made = rcgen::generate_simple_self_signed(names)?;
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key.into())?;
        Ok(Self { acceptor: Arc::new(config).into(), fingerprint: Certificate::from_der(made.cert.der()).fingerprint })
    }

    pub async fn serve(self, stream: impl Stream) -> std::io::Result<()> {
        let mut stream = self.acceptor.accept(stream).await?;
        if stream.read(&mut [0; 4096]).await? > 0 {
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok").await?;
        }
        stream.shutdown().await
    }
}

pub(super) enum Handshake {
    NotConnected,
    Failed(String),
    Shown(Certificate),
}

/// Shakes hands from a host, and sends nothing more.
pub(super) async fn handshake(from: &HostClient, name: &str, port: u16) -> Handshake {
    let Ok(stream) = from.connect(name, port, PATIENCE).await else { return Handshake::NotConnected };
    let shake = async {
        let config = rustls::ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Witness));
        let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
        let mut stream = connector.connect(ServerName::try_from(name.to_owned())?, stream).await?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).map(|der| Certificate::from_der(der));
        let _ = stream.shutdown().await;
        shown.context("no certificate was shown")
    };
    match tokio::time::timeout(PATIENCE, shake).await {
        Ok(Ok(certificate)) => Handshake::Shown(certificate),
        Ok(Err(error)) => Handshake::Failed(error.to_string()),
        Err(_) => Handshake::Failed("no answer".to_owned()),
    }
}

/// Accepts any certificate, because the certificate is what is being asked for. Nothing is sent over the connection.
#[derive(Debug)]
struct Witness;

type Signature = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, _: &[u8], _: &CertificateDer<'_>, _: &DigitallySignedStruct) -> Signature {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(&self, _: &[u8], _: &CertificateDer<'_>, _: &DigitallySignedStruct) -> Signature {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
