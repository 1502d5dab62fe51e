//! Numbers, durations and quantities as Go and Kubernetes read them, and what a near miss probably meant.

use std::sync::LazyLock;

use regex::Regex;

const NUMBER: &str = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)";
const SECONDS: [(&str, f64); 8] =
    [("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("μs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace("NUMBER", NUMBER)).expect("a valid pattern")
}

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// As a flag takes it, where a leading 0 means octal.
pub fn integer(text: &str) -> Option<i64> {
    let plain = text.replace('_', "");
    match (plain.strip_prefix("0x"), plain.strip_prefix('0')) {
        (Some(digits), _) => i64::from_str_radix(digits, 16).ok(),
        (_, Some(_)) => i64::from_str_radix(&plain, 8).ok(),
        _ => plain.parse().ok(),
    }
    .filter(|_| !text.starts_with('_') && !text.ends_with('_'))
}

/// In seconds. Go counts nanoseconds in 64 bits, which hold 292 years.
pub fn duration(text: &str) -> Option<f64> {
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern("^(NUMBER)([^0-9.]+)"));
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0.0);
    }
    let mut seconds = None;
    while !rest.is_empty() {
        let (whole, [number, unit]) = PART.captures(rest)?.extract();
        let (_, size) = SECONDS.iter().find(|(name, _)| *name == unit)?;
        *seconds.get_or_insert(0.0) += number.parse::<f64>().ok()? * size;
        rest = &rest[whole.len()..];
    }
    seconds.filter(|seconds| *seconds < 9.2e9).map(|seconds| if text.starts_with('-') { -seconds } else { seconds })
}

pub fn quantity(text: &str) -> Option<f64> {
    static WHOLE: LazyLock<Regex> =
        LazyLock::new(|| pattern("^([+-]?NUMBER(?:[eE][+-]?[0-9]+)?)([KMGTPE]i|[numkMGTPE]|)$"));
    let (_, [number, unit]) = WHOLE.captures(text)?.extract();
    let size = match unit.strip_suffix('i') {
        Some(letter) => 1024_f64.powi(" KMGTPE".find(letter)? as i32),
        None if unit.is_empty() => 1.0,
        None => 1000_f64.powi("num kMGTPE".find(unit)? as i32 - 3),
    };
    Some(number.parse::<f64>().ok()? * size).filter(|_| unit.is_empty() || !number.contains(['e', 'E']))
}

pub fn percent(text: &str) -> Option<f64> {
    text.strip_suffix('%')?.parse().ok().filter(|percent| (0.0..=100.0).contains(percent))
}

/// The number, and the unit after it in lower case.
fn split(text: &str) -> Option<(&str, String)> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(NUMBER)\s*([A-Za-z]*)\s*$"));
    let (_, [number, unit]) = PARTS.captures(text)?.extract();
    Some((number, unit.to_lowercase()))
}

/// `256MB`, `256 mib` and `256m` give `256Mi`.
pub fn meant_bytes(text: &str) -> Option<String> {
    let (number, unit) = split(text)?;
    let letter = unit.trim_end_matches('b').trim_end_matches('i').to_uppercase();
    ["K", "M", "G", "T"].contains(&letter.as_str()).then(|| format!("{number}{letter}i"))
}

/// `30` gives `30s`, `5 min` gives `5m`, and `7d` gives `168h`.
pub fn meant_duration(text: &str) -> Option<String> {
    let (number, unit) = split(text)?;
    match unit.as_str() {
        "ms" => Some(format!("{number}ms")),
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(format!("{number}s")),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(format!("{number}m")),
        "h" | "hr" | "hour" | "hours" => Some(format!("{number}h")),
        "d" | "day" | "days" => Some(format!("{}h", number.parse::<f64>().ok()? * 24.0)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_the_components_read_them() {
        assert_eq!(["1h30m", "1.5s", "0", "-1m"].map(duration), [5400.0, 1.5, 0.0, -60.0].map(Some));
        assert_eq!(["", "-", "5", "1d", "1 s", "1S", "s", "9999999h"].map(duration), [None; 8]);
        assert_eq!(["2Ki", "1.5G", "500m", "1e3", "2E"].map(quantity), [2048.0, 1.5e9, 0.5, 1e3, 2e18].map(Some));
        assert_eq!(["", "1K", "1MB", "1mi", "1 Gi", "1e3Mi", "1,5G", "Mi"].map(quantity), [None; 8]);
        assert_eq!(["10", "010", "0x10", "-1", "1_000", "0"].map(integer), [10, 8, 16, -1, 1000, 0].map(Some));
        assert_eq!(["", "08", "1.0", "1k", "_1"].map(integer), [None; 5]);
    }
}
