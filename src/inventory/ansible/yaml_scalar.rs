//! The types of unquoted scalars in YAML 1.1, as PyYAML gives them: `no` is false and `010` is 8.

use std::sync::LazyLock;

use regex::Regex;

use super::data::Data;

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("^(?:{pattern})$")).expect("the pattern is valid")
}

static INTEGER: LazyLock<Regex> =
    LazyLock::new(|| whole("[-+]?(?:0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(?::[0-5]?[0-9])*)"));
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    whole(
        r"(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+\.[0-9_]*",
    )
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let date = "([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})";
    let zone = r"(?:[ \t]*(?:(Z)|([-+])([0-9]{1,2})(?::([0-9]{2}))?))?";
    whole(&format!(r"{date}(?:[Tt]|[ \t]+)([0-9]{{1,2}})(:[0-9]{{2}}:[0-9]{{2}})(?:\.([0-9]*))?{zone}"))
});

pub fn resolve(text: &str) -> Data {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Data::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Data::Bool(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Data::Bool(false),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => Data::text(text),
        _ => integer(text).or_else(|| float(text)).or_else(|| time(text)).unwrap_or_else(|| Data::text(text)),
    }
}

fn sign_and_digits(text: &str) -> (i8, String) {
    (if text.starts_with('-') { -1 } else { 1 }, text.trim_start_matches(['-', '+']).replace('_', ""))
}

fn integer(text: &str) -> Option<Data> {
    let (sign, digits) = sign_and_digits(INTEGER.find(text)?.as_str());
    let size = match digits.split_at_checked(2) {
        Some(("0b", rest)) => i64::from_str_radix(rest, 2).ok(),
        Some(("0x", rest)) => i64::from_str_radix(rest, 16).ok(),
        _ if digits.starts_with('0') => i64::from_str_radix(&digits, 8).ok(),
        _ => digits.split(':').try_fold(0_i64, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?)),
    };
    Some(Data::Int(i64::from(sign) * size?))
}

fn float(text: &str) -> Option<Data> {
    let (sign, digits) = sign_and_digits(FLOAT.find(text)?.as_str());
    let size = digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    size.is_finite().then(|| Data::Float(f64::from(sign) * size, text.into()))
}

/// In the form of Python's `isoformat`. A date alone has that form already.
fn time(text: &str) -> Option<Data> {
    let parts = TIME.captures(text)?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    let mut time = format!("{}-{:0>2}-{:0>2}T{:0>2}{}", part(1), part(2), part(3), part(4), part(5));
    let micros = format!(".{:0<6.6}", part(6));
    if micros != ".000000" {
        time += &micros;
    }
    match (part(7), part(8)) {
        ("", "") => {}
        (_, "") => time += "+00:00",
        (_, sign) => time += &format!("{sign}{:0>2}:{:0>2}", part(9), part(10)),
    }
    Some(Data::text(time))
}
