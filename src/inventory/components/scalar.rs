//! The types of single values: what each accepts, and how to say so.

use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde_json::Value;

use super::spelling::meant;
use super::units;
use crate::text::list;

#[derive(Debug)]
pub enum Scalar {
    Bool,
    Int(RangeInclusive<i64>),
    Float(RangeInclusive<f64>),
    /// In seconds.
    Duration(RangeInclusive<f64>),
    Quantity,
    /// A quantity that is 0 or at least 1 KiB. `256m` is a quarter of a byte, which nobody means.
    Bytes,
    Percent,
    Choice(Vec<String>),
    Text,
    Path,
    Ip,
    IpAndPort,
    Cidr,
    Url,
    CpuList,
    PortRange,
    Either(Box<[Scalar; 2]>),
}

impl Scalar {
    /// Such as `bool`, `int32 1..`, `duration 1ms..1s`, `one of a b` or `bytes or percent`.
    pub fn parse(words: &str) -> Option<Self> {
        if let Some((first, second)) = words.split_once(" or ") {
            return Some(Self::Either([Self::parse(first)?, Self::parse(second)?].into()));
        }
        let (name, rest) = words.split_once(' ').unwrap_or((words, ".."));
        let whole = |limits| range(rest, limits, units::integer).map(Self::Int);
        Some(match name {
            "bool" => Self::Bool,
            "int" => whole(i64::MIN..=i64::MAX)?,
            "int32" => whole(i32::MIN.into()..=i32::MAX.into())?,
            "uint" => whole(0..=i64::MAX)?,
            "float" => Self::Float(range(rest, f64::MIN..=f64::MAX, |text| text.parse().ok())?),
            "duration" => Self::Duration(range(rest, 0.0..=f64::MAX, units::duration)?),
            "quantity" => Self::Quantity,
            "bytes" => Self::Bytes,
            "percent" => Self::Percent,
            "one" => Self::Choice(rest.strip_prefix("of ")?.split(' ').map(str::to_owned).collect()),
            "text" => Self::Text,
            "path" => Self::Path,
            "ip" => Self::Ip,
            "ip:port" => Self::IpAndPort,
            "cidr" => Self::Cidr,
            "url" => Self::Url,
            "cpu-list" => Self::CpuList,
            "port-range" => Self::PortRange,
            _ => return None,
        })
    }

    pub fn accepts(&self, text: &str) -> bool {
        match self {
            Self::Bool => units::boolean(text).is_some(),
            Self::Int(range) => units::integer(text).is_some_and(|number| range.contains(&number)),
            Self::Float(range) => text.parse().is_ok_and(|number| range.contains(&number)),
            Self::Duration(range) => units::duration(text).is_some_and(|seconds| range.contains(&seconds)),
            Self::Quantity => units::quantity(text).is_some_and(|amount| amount >= 0.0),
            Self::Bytes => units::quantity(text).is_some_and(|bytes| bytes == 0.0 || bytes >= 1024.0),
            Self::Percent => units::percent(text).is_some(),
            Self::Choice(choices) => choices.iter().any(|choice| choice == text),
            Self::Text => true,
            Self::Path => text.is_empty() || text.starts_with('/'),
            Self::Ip => text.parse::<IpAddr>().is_ok(),
            Self::IpAndPort => text.parse::<SocketAddr>().is_ok_and(|address| address.port() > 0),
            Self::Cidr => text.parse::<IpNet>().is_ok(),
            Self::Url => text.split_once("://").is_some_and(|(scheme, rest)| match scheme {
                "http" | "https" => rest.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()),
                _ => matches!(scheme, "unix" | "unixs"),
            }),
            Self::CpuList => text.is_empty() || text.split(',').all(is_span),
            Self::PortRange => {
                is_span(text) || text.split_once('+').is_some_and(|(first, more)| is_span(first) && is_span(more))
            }
            Self::Either(both) => both.iter().any(|one| one.accepts(text)),
        }
    }

    /// In a configuration file, where `1` and `"1"` differ, and empty text leaves a choice at its default.
    pub fn accepts_field(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Either(both), _) => both.iter().any(|one| one.accepts_field(value)),
            (Self::Bool, _) => value.is_boolean(),
            (Self::Int(_) | Self::Float(_), _) => value.is_number() && self.accepts(&value.to_string()),
            (Self::Choice(choices), Value::String(text)) if text.is_empty() => choices.len() > 1,
            (_, Value::String(text)) => self.accepts(text),
            _ => false,
        }
    }

    pub fn expected(&self) -> String {
        let between = |what: &str, least: Option<String>, most: Option<String>| match (least, most) {
            (Some(least), Some(most)) if least == most => least,
            (Some(least), Some(most)) => format!("{what} from {least} to {most}"),
            (Some(least), None) => format!("{what} of at least {least}"),
            _ => what.to_owned(),
        };
        match self {
            Self::Bool => "true or false".into(),
            Self::Int(range) => {
                let limit = |limit: &i64| i32::try_from(*limit).is_ok().then(|| limit.to_string());
                between("a whole number", limit(range.start()), limit(range.end()))
            }
            Self::Float(range) => {
                let limit = |limit: &f64| (limit.abs() < f64::MAX).then(|| limit.to_string());
                between("a number", limit(range.start()), limit(range.end()))
            }
            Self::Duration(range) if *range == (0.0..=f64::MAX) => "a duration in ms, s, m or h, such as 90s".into(),
            Self::Duration(range) => {
                let limit = |limit: &f64| (*limit < f64::MAX).then(|| format!("{limit}s"));
                between("a duration", limit(range.start()), limit(range.end()))
            }
            Self::Quantity => "a quantity such as 2, 500m or 1k".into(),
            Self::Bytes => "a size such as 512Mi or 2Gi".into(),
            Self::Percent => "a percentage such as 10%".into(),
            Self::Choice(choices) if choices.len() == 1 => choices[0].clone(),
            Self::Choice(choices) => format!("one of {}", list(choices, 8)),
            Self::Text => "text".into(),
            Self::Path => "an absolute path".into(),
            Self::Ip => "an IP address".into(),
            Self::IpAndPort => "an address and port such as 0.0.0.0:10249".into(),
            Self::Cidr => "an address range such as 192.0.2.0/24".into(),
            Self::Url => "a URL with a port and no path, such as http://127.0.0.1:2381".into(),
            Self::CpuList => "a list of CPUs such as 0,2-3".into(),
            Self::PortRange => "a range of ports such as 30000-32767".into(),
            Self::Either(both) => format!("{}, or {}", both[0].expected(), both[1].expected()),
        }
    }

    /// An acceptable value that `text` was probably meant to be.
    pub fn meant(&self, text: &str) -> Option<String> {
        let trimmed = Some(text.trim().to_owned()).filter(|trimmed| trimmed != text && self.accepts(trimmed));
        let guess = match self {
            Self::Bool => match text.to_lowercase().as_str() {
                "true" | "yes" | "on" => Some("true".to_owned()),
                "false" | "no" | "off" => Some("false".to_owned()),
                _ => None,
            },
            Self::Int(_) => match units::meant_bytes(text).filter(|_| text.ends_with(['B', 'b', 'i', 'G'])) {
                Some(size) => units::quantity(&size).map(|bytes| format!("{bytes:.0}")),
                None => text.strip_suffix('%').map(str::to_owned),
            },
            Self::Duration(_) => units::meant_duration(text),
            Self::Bytes | Self::Quantity => units::meant_bytes(text),
            Self::Percent => text.contains('%').then(|| text.replace(' ', "")),
            Self::Choice(choices) => meant(text, choices.iter().map(String::as_str)).map(str::to_owned),
            Self::Either(both) => both.iter().find_map(|one| one.meant(text)),
            _ => None,
        };
        trimmed.or(guess).filter(|guess| self.accepts(guess))
    }
}

/// `A..B`, where an end that is left out is that of `limits`.
fn range<T: Copy>(text: &str, limits: RangeInclusive<T>, read: fn(&str) -> Option<T>) -> Option<RangeInclusive<T>> {
    let (least, most) = text.split_once("..")?;
    let end = |text: &str, limit: &T| if text.is_empty() { Some(*limit) } else { read(text) };
    Some(end(least, limits.start())?..=end(most, limits.end())?)
}

/// `3` or `3-7`.
fn is_span(text: &str) -> bool {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    matches!((first.parse::<u16>(), last.parse::<u16>()), (Ok(first), Ok(last)) if first <= last)
}
