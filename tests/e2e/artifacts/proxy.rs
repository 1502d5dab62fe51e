//! An HTTP proxy on loopback. Each `CONNECT` tunnel ends at one server, with a certificate for the names given.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::server::Server;

pub struct Proxy {
    pub address: SocketAddr,
    /// In PEM.
    pub ca: String,
}

impl Proxy {
    pub fn start(server: &Server, names: &[&str], authorization: &'static str) -> Self {
        let mut ca = CertificateParams::default();
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.distinguished_name.push(DnType::CommonName, "the publishers' CA");
        let (ca, key) =
            (CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap(), KeyPair::generate().unwrap());
        let leaf = CertificateParams::new(Vec::from_iter(names.iter().map(|name| name.to_string()))).unwrap();
        let chain = vec![leaf.signed_by(&key, &ca).unwrap().into()];
        let tls = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key.serialize_der().try_into().unwrap());
        let (tls, server, listener) =
            (Arc::new(tls.unwrap()), server.clone(), TcpListener::bind("127.0.0.1:0").unwrap());
        let proxy = Self { address: listener.local_addr().unwrap(), ca: ca.pem() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (tls, server) = (tls.clone(), server.clone());
                std::thread::spawn(move || tunnel(stream, authorization, tls, &server));
            }
        });
        proxy
    }
}

fn tunnel(mut stream: TcpStream, authorization: &str, tls: Arc<ServerConfig>, server: &Server) -> std::io::Result<()> {
    let head: Vec<String> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let is_connect = head.first().is_some_and(|line| line.starts_with("CONNECT ") && line.contains(":443 "));
    if !is_connect || !head.iter().any(|line| line.ends_with(authorization)) {
        return stream.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    }
    stream.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?;
    let mut stream = StreamOwned::new(ServerConnection::new(tls).unwrap(), stream);
    stream.conn.complete_io(&mut stream.sock)?;
    server.answer(&mut stream)?;
    stream.conn.send_close_notify();
    stream.flush()
}
