//! One SSH connection: its handshake and its channels.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use russh::client::{self, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, ChannelOpenFailure, Disconnect, Preferred, Pty, cipher, kex};
use tokio::sync::{Mutex, mpsc};

use super::Stream;
use super::channel::{Channel, Remarks};
use super::settings::Settings;
use super::transport::Watched;
use super::trust::{Trust, Verdict};

/// AES-GCM first: nearly every processor does it in hardware.
const CIPHERS: [&str; 5] =
    ["aes128-gcm@openssh.com", "aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com", "aes256-ctr", "aes128-ctr"];
/// russh leaves these out by default, and a host in FIPS mode offers little else.
const NIST_EXCHANGES: [&str; 3] = ["ecdh-sha2-nistp256", "ecdh-sha2-nistp384", "ecdh-sha2-nistp521"];
/// With these off, a terminal passes every byte unchanged.
const COOKING: [Pty; 10] = [
    Pty::ECHO,
    Pty::ICANON,
    Pty::ISIG,
    Pty::IEXTEN,
    Pty::OPOST,
    Pty::ICRNL,
    Pty::INLCR,
    Pty::IXON,
    Pty::IXOFF,
    Pty::ISTRIP,
];

pub type Handle = client::Handle<Client>;
type SshChannel = russh::Channel<Msg>;

pub struct Connection {
    pub handle: Handle,
    /// Where PAM explains a refusal.
    pub banner: Remarks,
    reasons: Mutex<mpsc::Receiver<String>>,
    has_had_session: AtomicBool,
}

#[derive(Debug)]
pub enum HandshakeError {
    Distrusted(Box<Verdict>),
    Protocol(russh::Error),
}

pub enum OpenError {
    Prohibited,
    /// With the server's words.
    Failed(String),
    Lost,
}

impl Connection {
    /// Exchanges keys and checks the server's. Nobody is logged in yet.
    pub async fn handshake(stream: Box<dyn Stream>, settings: &Settings, trust: Trust) -> Result<Self, HandshakeError> {
        let (keys, certificates) = trust.algorithms();
        let mut exchanges = Preferred::DEFAULT.kex.to_vec();
        let after_curve25519 =
            exchanges.iter().position(|name| *name == kex::CURVE25519_PRE_RFC_8731).map_or(0, |at| at + 1);
        let nist = NIST_EXCHANGES.into_iter().filter_map(|name| kex::Name::try_from(name).ok());
        exchanges.splice(after_curve25519..after_curve25519, nist);
        let (interval, unanswered) = settings.keepalive();
        let config = client::Config {
            window_size: 8 << 20,
            maximum_packet_size: 65535,
            keepalive_interval: Some(interval),
            keepalive_max: unanswered.into(),
            preferred: Preferred {
                kex: exchanges.into(),
                key: keys.into(),
                host_key_certificates: certificates.into(),
                cipher: CIPHERS.into_iter().filter_map(|name| cipher::Name::try_from(name).ok()).collect(),
                ..Preferred::DEFAULT
            },
            ..client::Config::default()
        };
        let is_proxied = settings.jump().is_some() || settings.proxy_command().is_some();
        let (sender, reasons) = mpsc::channel(1);
        let stream = Watched::new(stream, interval * (u32::from(unanswered) + 1));
        let banner = Remarks::default();
        let handler = Client { trust, reasons: sender, banner: banner.clone(), is_proxied };
        let handle = client::connect_stream(Arc::new(config), stream, handler).await?;
        Ok(Self { handle, banner, reasons: Mutex::new(reasons), has_had_session: AtomicBool::new(false) })
    }

    pub fn has_had_session(&self) -> bool {
        self.has_had_session.load(Ordering::Relaxed)
    }

    pub async fn exec(self: &Arc<Self>, command: &'static str, terminal: bool) -> Result<Channel, OpenError> {
        let this = self.clone();
        to_the_end(async move {
            let channel = this.explained(this.handle.channel_open_session().await).await?;
            this.has_had_session.store(true, Ordering::Relaxed);
            if terminal {
                let modes = COOKING.map(|mode| (mode, 0));
                channel.request_pty(false, "dumb", 200, 50, 0, 0, &modes).await.map_err(|_| OpenError::Lost)?;
            }
            channel.exec(true, command).await.map_err(|_| OpenError::Lost)?;
            Ok(Channel::of_ssh(channel))
        })
        .await
    }

    /// Has the server connect onwards.
    pub async fn forward(self: &Arc<Self>, host: &str, port: u16) -> Result<Channel, OpenError> {
        let (this, host) = (self.clone(), host.to_owned());
        to_the_end(async move {
            let opened = this.handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0).await;
            this.explained(opened).await.map(Channel::of_ssh)
        })
        .await
    }

    pub async fn close(&self) {
        let _ = self.handle.disconnect(Disconnect::ByApplication, "", "").await;
    }

    async fn explained(&self, opened: Result<SshChannel, russh::Error>) -> Result<SshChannel, OpenError> {
        match opened {
            Ok(channel) => Ok(channel),
            Err(russh::Error::ChannelOpenFailure(code)) => {
                let reason = self.reasons.lock().await.recv().await.unwrap_or_default();
                let is_prohibited = matches!(code, ChannelOpenFailure::AdministrativelyProhibited);
                Err(if is_prohibited { OpenError::Prohibited } else { OpenError::Failed(reason) })
            }
            Err(_) => Err(OpenError::Lost),
        }
    }
}

/// An opening that its caller gives up on still finishes, so that the channel gets closed.
async fn to_the_end(
    opening: impl Future<Output = Result<Channel, OpenError>> + Send + 'static,
) -> Result<Channel, OpenError> {
    tokio::spawn(opening).await.unwrap_or(Err(OpenError::Lost))
}

pub struct Client {
    trust: Trust,
    reasons: mpsc::Sender<String>,
    banner: Remarks,
    is_proxied: bool,
}

impl client::Handler for Client {
    type Error = HandshakeError;

    async fn check_server_key(&mut self, shown: &PublicKeyOrCertificate) -> Result<bool, HandshakeError> {
        match self.trust.judge(shown) {
            Verdict::Known => Ok(true),
            verdict => Err(HandshakeError::Distrusted(Box::new(verdict))),
        }
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Result<(), HandshakeError> {
        self.banner.add(banner.as_bytes());
        Ok(())
    }

    /// A bastion's sshd leaves Nagle's algorithm on, so the second piece of a reply waits 40 ms for
    /// TCP to acknowledge the first. Any packet from this side carries that acknowledgement at once.
    async fn data(&mut self, _: ChannelId, data: &[u8], session: &mut Session) -> Result<(), HandshakeError> {
        if self.is_proxied && data.len() < 16 << 10 {
            session.send_keepalive(false)?;
        }
        Ok(())
    }

    /// russh gives the opener only a code, and the server's words only to this hook. Waiting until
    /// they are taken keeps two failures from swapping their words.
    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        _: ChannelOpenFailure,
        reason: &str,
        _: &str,
        _: &mut Session,
    ) -> Result<(), HandshakeError> {
        let _ = self.reasons.send(reason.to_owned()).await;
        let _ = self.reasons.reserve().await;
        Ok(())
    }
}

impl From<russh::Error> for HandshakeError {
    fn from(error: russh::Error) -> Self {
        Self::Protocol(error)
    }
}
