//! Python's `ast.literal_eval`, which gives INI values their types.

use std::sync::LazyLock;

use regex::Regex;

use super::data::Data;
use super::limits;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let digits = "[0-9](?:_?[0-9])*";
    let decimal = format!(r"(?:{digits}(?:\.(?:{digits})?)?|\.{digits})(?:[eE][-+]?{digits})?[jJ]?");
    let other = "0[xX](?:_?[0-9a-fA-F])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+";
    Regex::new(&format!("^(?:{other}|{decimal})")).expect("the pattern is valid")
});

impl Data {
    /// Text in the shape of a list or dictionary worked as one in Ansible 2.9, which openshift-ansible ran on.
    pub fn structured(&self) -> Self {
        match self {
            Self::Text(text) if text.trim_start().starts_with(['[', '{']) => {
                Parser { rest: text, json_words: true }.whole().unwrap_or_else(|| self.clone())
            }
            _ => self.clone(),
        }
    }
}

/// `None` where Python would refuse it, and Ansible keeps the text.
pub fn parse(text: &str) -> Option<Data> {
    Parser { rest: text, json_words: false }.whole()
}

struct Parser<'a> {
    rest: &'a str,
    /// Also takes JSON's `true`, `false` and `null`.
    json_words: bool,
}

impl Parser<'_> {
    fn whole(mut self) -> Option<Data> {
        let first = self.value(0)?;
        let value = if self.eat(",") { self.items(vec![first], "", 0)? } else { first };
        self.eat_end("").then_some(value)
    }

    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\x0c']);
            if !self.rest.starts_with('#') {
                return;
            }
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// The empty bracket stands for the end of the text.
    fn eat_end(&mut self, bracket: &str) -> bool {
        self.eat(bracket) && (!bracket.is_empty() || self.rest.is_empty())
    }

    fn value(&mut self, depth: usize) -> Option<Data> {
        if depth > limits::NESTING {
            return None;
        }
        if self.eat("[") {
            return self.items(Vec::new(), "]", depth);
        }
        if self.eat("{") {
            return self.braces(depth);
        }
        if self.eat("(") {
            if self.eat(")") {
                return Some(Data::List([].into()));
            }
            let first = self.value(depth + 1)?;
            return if self.eat(",") { self.items(vec![first], ")", depth) } else { self.eat(")").then_some(first) };
        }
        let words = [("True", Data::Bool(true)), ("False", Data::Bool(false)), ("None", Data::Null)];
        for (word, value) in words {
            let json = if value == Data::Null { "null" } else { &word.to_lowercase() };
            if self.eat(word) || (self.json_words && self.eat(json)) {
                return Some(value);
            }
        }
        if self.eat("...") {
            return Some(Data::text("..."));
        }
        if self.eat("set()") {
            return Some(Data::List([].into()));
        }
        if self.opening_quote().is_some() { self.strings() } else { self.number() }
    }

    fn items(&mut self, mut items: Vec<Data>, bracket: &str, depth: usize) -> Option<Data> {
        while !self.eat_end(bracket) {
            items.push(self.value(depth + 1)?);
            if !self.eat(",") {
                return self.eat_end(bracket).then(|| Data::List(items.into()));
            }
        }
        Some(Data::List(items.into()))
    }

    fn braces(&mut self, depth: usize) -> Option<Data> {
        let mut pairs = indexmap::IndexMap::new();
        let mut is_set = None;
        while !self.eat("}") {
            let key = self.value(depth + 1)?;
            let alone = !self.eat(":");
            if *is_set.get_or_insert(alone) != alone {
                return None;
            }
            pairs.insert(key.as_key()?, if alone { key } else { self.value(depth + 1)? });
            if !self.eat(",") && !self.rest.starts_with('}') {
                return None;
            }
        }
        Some(if is_set == Some(true) { Data::List(pairs.into_values().collect()) } else { Data::map(pairs) })
    }

    fn number(&mut self) -> Option<Data> {
        let sign = self.sign().unwrap_or_default().trim_start_matches('+');
        let token = self.number_token()?;
        if let Some(imaginary) = token.strip_suffix('j') {
            let size: f64 = imaginary.parse().ok()?;
            return Some(Data::text(if sign.is_empty() { format!("{size}j") } else { format!("(-0-{size}j)") }));
        }
        let spelling = format!("{sign}{token}");
        if let Some(operator) = self.sign() {
            let imaginary: f64 = self.number_token()?.strip_suffix('j')?.parse().ok()?;
            return Some(Data::text(format!("({}{operator}{imaginary}j)", spelling.parse::<f64>().ok()?)));
        }
        let (radix, digits) = match token.split_at_checked(2) {
            Some(("0x", digits)) => (16, digits),
            Some(("0o", digits)) => (8, digits),
            Some(("0b", digits)) => (2, digits),
            _ if token.contains(['.', 'e']) => {
                let number = spelling.parse::<f64>().ok().filter(|number| number.is_finite())?;
                return Some(Data::Float(number, spelling.into()));
            }
            _ if token.starts_with('0') && token.contains(|c| c != '0') => return None,
            _ => (10, token.as_str()),
        };
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok().map(Data::Int)
    }

    fn sign(&mut self) -> Option<&'static str> {
        ["-", "+"].into_iter().find(|sign| self.eat(sign))
    }

    fn number_token(&mut self) -> Option<String> {
        self.skip_space();
        if !self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return None;
        }
        let (token, rest) = self.rest.split_at(NUMBER.find(self.rest)?.end());
        self.rest = rest;
        Some(token.replace('_', "").to_lowercase())
    }

    /// The prefix, such as `r`, of the string that starts here.
    fn opening_quote(&mut self) -> Option<String> {
        self.skip_space();
        let length = self.rest.bytes().take(3).position(|byte| byte == b'\'' || byte == b'"')?;
        let prefix = self.rest[..length].to_ascii_lowercase();
        matches!(prefix.as_str(), "" | "r" | "u" | "b" | "rb" | "br").then_some(prefix)
    }

    /// Strings that follow one another are joined.
    fn strings(&mut self) -> Option<Data> {
        let mut text = String::new();
        let is_bytes = self.opening_quote()?.contains('b');
        while let Some(prefix) = self.opening_quote() {
            if prefix.contains('b') != is_bytes {
                return None;
            }
            self.rest = &self.rest[prefix.len()..];
            let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| self.eat(quote))?;
            while !self.rest.starts_with(quote) {
                match self.next_char()? {
                    '\\' if prefix.contains('r') => text.extend(['\\', self.next_char()?]),
                    '\\' => self.escape(&mut text)?,
                    other => text.push(other),
                }
            }
            self.rest = &self.rest[quote.len()..];
        }
        Some(if is_bytes { Data::Unsafe(text.into()) } else { Data::text(text) })
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn escape(&mut self, text: &mut String) -> Option<()> {
        let octal = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let meant = match if octal > 0 { '0' } else { self.next_char()? } {
            '0' => self.code_point(octal, 8)?,
            'x' => self.code_point(2, 16)?,
            'u' => self.code_point(4, 16)?,
            'U' => self.code_point(8, 16)?,
            'N' => return None,
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            itself @ ('\\' | '\'' | '"') => itself,
            other => {
                text.push('\\');
                other
            }
        };
        text.push(meant);
        Some(())
    }

    fn code_point(&mut self, length: usize, radix: u32) -> Option<char> {
        let (digits, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        char::from_u32(u32::from_str_radix(digits, radix).ok()?)
    }
}
