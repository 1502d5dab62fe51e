//! Host patterns such as `node[01:20].example.com:2222`.

use super::limits;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LONGEST: usize = 1024;

#[derive(Debug, PartialEq)]
pub enum Mistake {
    Syntax(&'static str),
    TooMany,
}

/// The names that a pattern stands for, and its port.
pub fn expand(pattern: &str) -> Result<(Vec<String>, Option<i64>), Mistake> {
    if pattern.is_empty() || pattern.len() > LONGEST {
        return Err(Mistake::Syntax("a host's name is empty or far too long"));
    }
    let (mut rest, port) = split_port(pattern);
    let mut names = vec![String::new()];
    while let Some((head, after)) = rest.split_once('[') {
        let (range, tail) = after.split_once(']').ok_or(Mistake::Syntax("a host range has no closing `]`"))?;
        let items = range_items(range)?;
        if names.len() * items.len() > limits::HOSTS {
            return Err(Mistake::TooMany);
        }
        names = names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{head}{item}"))).collect();
        rest = tail;
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok((names, port))
}

/// An IPv6 address has a port only when it is in brackets.
fn split_port(pattern: &str) -> (&str, Option<i64>) {
    let Some((host, port)) = pattern.rsplit_once(':') else { return (pattern, None) };
    let Some(port) = port.parse().ok().filter(|_| port.bytes().all(|byte| byte.is_ascii_digit())) else {
        return (pattern, None);
    };
    let outside_ranges = || host.split('[').map(|part| part.rsplit(']').next().unwrap_or(part));
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(inner) if inner.find('[') <= inner.find(']') => (inner, Some(port)),
        _ if !host.is_empty() && !outside_ranges().any(|part| part.contains(':')) => (host, Some(port)),
        _ => (pattern, None),
    }
}

fn range_items(range: &str) -> Result<Vec<String>, Mistake> {
    const FORM: Mistake = Mistake::Syntax("a host range is not `[first:last]` or `[first:last:step]`");
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|step| *step > 0).ok_or(FORM)?),
        _ => return Err(FORM),
    };
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| !bound.is_empty());
    if let (Some(first), Some(last)) = (letter(first), letter(last)) {
        if first > last {
            return Err(Mistake::Syntax("a host range runs backwards"));
        }
        return Ok(LETTERS[first..=last].chars().step_by(step).map(String::from).collect());
    }
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && width != last.len() {
        return Err(Mistake::Syntax("the ends of a zero-padded host range differ in length"));
    }
    let number = |bound: &str| bound.parse::<u128>().map_err(|_| FORM);
    let numbers = (if first.is_empty() { 0 } else { number(first)? }..=number(last)?).step_by(step);
    Ok(numbers.take(limits::HOSTS + 1).map(|number| format!("{number:0width$}")).collect())
}
