//! DNS queries that leave from a host, straight to the name servers given.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hickory_resolver::proto::op::{Message, MessageType, OpCode, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RecordType};
use serde::{Deserialize, Serialize};

use crate::host::{self, Call, HostClient};
use crate::remote::RemoteError;

pub(super) const PORT: u16 = 53;
/// The most that a reply without EDNS holds.
const REPLY_BYTES: usize = 512;

/// A full name. No search list is applied.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Question {
    pub name: String,
    /// Asks for AAAA records instead of A.
    pub v6: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    /// Empty where the name does not exist or has no such record.
    Addresses(Vec<IpAddr>),
    /// The server's error, such as `Query Refused`.
    Failed(String),
    Silence,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    pub server: IpAddr,
    pub question: Question,
    pub answer: Answer,
}

impl Question {
    pub fn a(name: impl Into<String>) -> Self {
        Self { name: name.into(), v6: false }
    }

    fn query(&self) -> Option<Query> {
        let name = Name::from_ascii(format!("{}.", self.name.trim_end_matches('.'))).ok()?;
        Some(Query::query(name, if self.v6 { RecordType::AAAA } else { RecordType::A }))
    }
}

impl Answer {
    pub fn addresses(&self) -> &[IpAddr] {
        match self {
            Self::Addresses(addresses) => addresses,
            _ => &[],
        }
    }
}

/// Puts every question to every server, in at most about two seconds. With `pid_file`, the queries leave
/// from that process's network namespace.
pub async fn ask(
    remote: &HostClient,
    pid_file: Option<&str>,
    servers: &[IpAddr],
    questions: &[Question],
) -> Result<Vec<Reply>, RemoteError> {
    let call = call(servers, PORT, questions).in_network_of(pid_file).timeout(Duration::from_secs(15));
    Ok(replies(&remote.probe(call).await?, questions))
}

pub(super) fn call(servers: &[IpAddr], port: u16, questions: &[Question]) -> Call {
    let queries = questions.iter().zip(0x4000..=u16::MAX).filter_map(|(question, id)| {
        let mut message = Message::new(id, MessageType::Query, OpCode::Query);
        message.metadata.recursion_desired = true;
        message.add_query(question.query()?);
        Some(message.to_vec().ok()?.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
    });
    let call = Call::new("query name servers").set_list("servers", servers).set("dns_port", port);
    call.set_list("queries", queries).script(include_str!("dns.sh"))
}

pub(super) fn replies(reply: &host::Reply, questions: &[Question]) -> Vec<Reply> {
    let mut replies = Vec::new();
    for (server, text) in reply.each("dns") {
        let Ok(server) = server.parse() else { continue };
        let bytes = BASE64_STANDARD.decode(text.trim()).unwrap_or_default();
        let messages = bytes.chunks(REPLY_BYTES).filter_map(|datagram| Message::from_vec(datagram).ok());
        let by_id: BTreeMap<u16, Message> = messages.map(|message| (message.metadata.id, message)).collect();
        for (question, id) in questions.iter().zip(0x4000..=u16::MAX) {
            let answer = match by_id.get(&id) {
                Some(message) => answer(message),
                // A resolver passes over a name that is too long, as when a search domain is added.
                None if question.query().is_none() => Answer::Addresses(Vec::new()),
                None => Answer::Silence,
            };
            replies.push(Reply { server, question: question.clone(), answer });
        }
    }
    replies
}

fn answer(message: &Message) -> Answer {
    match message.metadata.response_code {
        ResponseCode::NoError | ResponseCode::NXDomain => {
            let mut addresses: Vec<IpAddr> =
                message.answers.iter().filter_map(|record| record.data.ip_addr()).collect();
            addresses.sort();
            Answer::Addresses(addresses)
        }
        code => Answer::Failed(code.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, UdpSocket};

    use hickory_resolver::proto::rr::{RData, Record};

    use super::*;

    #[test]
    fn a_name_with_a_newline_byte_arrives_whole_and_a_lost_query_is_repeated() {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let port = socket.local_addr().unwrap().port();
        std::thread::spawn(move || {
            let mut datagram = [0; REPLY_BYTES];
            socket.recv_from(&mut datagram).unwrap();
            while let Ok((length, client)) = socket.recv_from(&mut datagram) {
                let mut message = Message::from_vec(&datagram[..length]).unwrap().into_response();
                match message.queries[0].name.clone() {
                    name if name.to_ascii() == "all-in-one.test." => {
                        message.add_answer(Record::from_rdata(name, 0, RData::A(Ipv4Addr::new(192, 0, 2, 10).into())));
                    }
                    _ => message.metadata.response_code = ResponseCode::NXDomain,
                }
                socket.send_to(&message.to_vec().unwrap(), client).unwrap();
            }
        });
        // A label of ten letters starts with the byte 0x0a.
        let questions = [Question::a("all-in-one.test"), Question::a("other.test")];
        let output = call(&[Ipv4Addr::LOCALHOST.into()], port, &questions).run_here();
        let answers: Vec<Answer> = replies(&output, &questions).into_iter().map(|r| r.answer).collect();
        assert_eq!(answers, [Answer::Addresses(vec![[192, 0, 2, 10].into()]), Answer::Addresses(vec![])]);
    }
}
