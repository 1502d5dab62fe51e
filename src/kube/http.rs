//! HTTP requests, made from a host.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;

use super::pinned::Pinned;
use crate::host::HostClient;
use crate::pki::Credential;
use crate::secret::Secret;

const DIAL_TIMEOUT: Duration = Duration::from_secs(4);
const MOST_BYTES: usize = 64 << 20;

/// Whom to trust, and who to be.
#[derive(Clone)]
pub struct Tls(Arc<rustls::ClientConfig>);

impl Tls {
    pub fn new(ca_cert: &str, client: Option<&Credential>) -> Result<Self> {
        let certs = |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(certs(ca_cert)?);
        let builder = Self::builder()?.with_root_certificates(roots);
        let config = match client {
            Some(client) => {
                let key = PrivateKeyDer::from_pem_slice(client.key.expose().as_bytes())?;
                builder.with_client_auth_cert(certs(&client.cert)?, key)?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Self::of(config))
    }

    /// For a server that must show the first certificate of `chain`.
    pub fn expecting(chain: &str) -> Result<Self> {
        let (builder, certificate) = (Self::builder()?, CertificateDer::from_pem_slice(chain.as_bytes())?);
        let pinned = Pinned { certificate, algorithms: builder.crypto_provider().signature_verification_algorithms };
        Ok(Self::of(builder.dangerous().with_custom_certificate_verifier(Arc::new(pinned)).with_no_client_auth()))
    }

    fn builder() -> Result<rustls::ConfigBuilder<rustls::ClientConfig, rustls::WantsVerifier>> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Ok(rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?)
    }

    fn of(mut config: rustls::ClientConfig) -> Self {
        // A resumed session would not show that this server's certificate is right.
        config.resumption = rustls::client::Resumption::disabled();
        Self(Arc::new(config))
    }
}

#[derive(Clone)]
pub struct Request<'a> {
    pub method: &'a str,
    /// A name or address, as the host sees it. The server's certificate must be for it.
    pub target: &'a str,
    /// Where to connect, in place of what `target` resolves to.
    pub address: Option<Ipv4Addr>,
    pub port: u16,
    pub path: &'a str,
    /// `None` means plain HTTP.
    pub tls: Option<&'a Tls>,
    /// The content type and the bytes.
    pub body: Option<(&'a str, Bytes)>,
    pub authorization: Option<&'a Secret>,
    pub timeout: Duration,
}

impl<'a> Request<'a> {
    pub fn get(target: &'a str, port: u16, path: &'a str, tls: Option<&'a Tls>) -> Self {
        let timeout = Duration::from_secs(6);
        Self { method: "GET", target, address: None, port, path, tls, body: None, authorization: None, timeout }
    }
}

pub struct Response {
    pub status: u16,
    pub location: Option<String>,
    pub body: Bytes,
}

impl Response {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

pub async fn send(from: &HostClient, request: Request<'_>) -> Result<Response> {
    Connection::open(from, &request).await?.send(request).await
}

pub(super) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: String,
    /// Who dialled what, for errors.
    route: String,
    /// Dropping the set ends the task, and with it the SSH channel.
    _task: JoinSet<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(from: &HostClient, request: &Request<'_>) -> Result<Self> {
        let Request { target, address, port, tls, timeout, .. } = *request;
        let place = address.map_or_else(|| target.to_owned(), |address| address.to_string());
        let route = format!("{place}:{port} from {}", from.name());
        let mut stream = from.connect(&place, port, DIAL_TIMEOUT).await?;
        let handshakes = async {
            if let Some(Tls(config)) = tls {
                let (connector, name) = (TlsConnector::from(config.clone()), ServerName::try_from(target.to_owned())?);
                stream = Box::new(connector.connect(name, stream).await.context("TLS failed")?);
            }
            Ok(handshake(TokioIo::new(stream)).await?)
        };
        let (sender, connection) = within(timeout, &route, handshakes).await?;
        let mut task = JoinSet::new();
        task.spawn(connection);
        Ok(Self { sender, host: from.name().to_owned(), route, _task: task })
    }

    pub fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    pub async fn send(&mut self, request: Request<'_>) -> Result<Response> {
        let mut builder = hyper::Request::builder()
            .method(request.method)
            .uri(request.path)
            .header("host", format!("{}:{}", request.target, request.port))
            .header("user-agent", concat!("installer/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = &request.body {
            builder = builder.header("content-type", *content_type);
        }
        if let Some(authorization) = request.authorization {
            builder = builder.header("authorization", authorization.expose());
        }
        let message = builder.body(Full::new(request.body.map(|(_, bytes)| bytes).unwrap_or_default()))?;
        let exchange = async {
            self.sender.ready().await?;
            let response = self.sender.send_request(message).await?;
            let status = response.status().as_u16();
            let location = response.headers().get("location").and_then(|it| Some(it.to_str().ok()?.to_owned()));
            let body =
                Limited::new(response.into_body(), MOST_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            Ok(Response { status, location, body: body.to_bytes() })
        };
        let began = std::time::Instant::now();
        let response = within(request.timeout, &self.route, exchange).await;
        let status = response.as_ref().map_or_else(|error| error.root_cause().to_string(), |it| it.status.to_string());
        // A query may hold a registry's upload token.
        let (ms, path) = (began.elapsed().as_millis(), request.path.split('?').next().unwrap_or_default());
        tracing::info!(host = self.host, ms, %status, "{} {}:{}{path}", request.method, request.target, request.port);
        response
    }
}

async fn within<T>(time: Duration, route: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let done = tokio::time::timeout(time, work).await;
    done.unwrap_or_else(|_| Err(anyhow!("no answer within {} s", time.as_secs()))).with_context(|| route.to_owned())
}
