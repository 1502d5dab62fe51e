//! Builds [`Data`] from a YAML or JSON document, with Ansible's tags and YAML 1.1's merge keys.

use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use libyaml_safer::{EventData, Parser, ScalarStyle};

use super::data::{Data, Entry, Map};
use super::{limits, yaml_scalar};
use crate::finding::{Finding, Id};
use crate::inventory::file::TextFile;

const BAD_TAG: &str = "a value that starts with `!` needs quotes, or has an unknown tag";

/// With a port of libyaml, which Ansible uses, so that both accept the same files.
pub fn parse(file: &TextFile) -> Result<Data, Box<Finding>> {
    let mut builder = Builder { file, line: 0, open: Vec::new(), anchors: HashMap::new(), aliased: 0, root: None };
    // The port cannot read a block scalar that ends without a line break.
    let text = format!("{}\n", file.text.strip_suffix('\n').unwrap_or(&file.text));
    let ends_in_text = file.text.rsplit('\n').next().is_some_and(|last| !last.trim().is_empty());
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    while let Some(event) = quietly(|| parser.next()).ok_or_else(|| builder.error(BAD_TAG))? {
        let mut event = event.map_err(|error| {
            let line = error.problem_mark().map_or(builder.line, |mark| mark.line as usize + 1);
            syntax_error(file, line.min(file.text.lines().count()), error.problem())
        })?;
        builder.line = event.start_mark.line as usize + 1;
        if let EventData::Scalar { value, .. } = &mut event.data
            && ends_in_text
            && event.end_mark.index as usize == text.len()
        {
            value.truncate(value.strip_suffix('\n').unwrap_or(value).len());
        }
        builder.event(event.data)?;
    }
    Ok(builder.root.unwrap_or(Data::Null))
}

/// The port panics on a tag before a comma, as in `[!a, b]`.
fn quietly<T>(read: impl FnOnce() -> T) -> Option<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    panic::set_hook(hook);
    outcome.ok()
}

/// Such as `vault` for `!vault`, and `str` for `!!str`.
fn short(tag: &str) -> &str {
    tag.trim_start_matches("tag:yaml.org,2002:").trim_start_matches('!')
}

fn syntax_error(file: &TextFile, line: usize, why: &str) -> Box<Finding> {
    let text = file.text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let fix = if text.trim_start_matches(' ').starts_with('\t') {
        "Indent with spaces. YAML does not allow tabs there."
    } else if file.text.contains('\u{a0}') {
        "Replace the no-break spaces in this file with plain ones."
    } else if text.contains(": {{") || text.contains("- {{") {
        "Put quotes around a value that starts with `{{`."
    } else {
        "Check the indentation and the quotes on this line and the one above."
    };
    Finding::error(Id::InventorySyntax, format!("this is not valid YAML: {why}")).at(file.at(line)).fix(fix).into()
}

#[derive(Clone)]
struct Node {
    data: Data,
    line: usize,
    /// Levels of nesting, those that aliases bring included.
    height: usize,
    is_merge_key: bool,
}

/// A sequence or mapping whose end has not come yet.
struct Open {
    anchor: Option<String>,
    line: usize,
    is_unsafe: bool,
    children: Vec<Node>,
}

struct Builder<'a> {
    file: &'a TextFile,
    line: usize,
    open: Vec<Open>,
    anchors: HashMap<String, Node>,
    aliased: usize,
    root: Option<Data>,
}

impl Builder<'_> {
    fn error(&self, why: &str) -> Box<Finding> {
        syntax_error(self.file, self.line, why)
    }

    fn event(&mut self, event: EventData) -> Result<(), Box<Finding>> {
        match event {
            EventData::DocumentStart { .. } if self.root.is_some() => Err(self.error("a second document starts here")),
            EventData::Scalar { value: text, style, anchor, tag, .. } => {
                let data = self.scalar(&text, style, tag.as_deref())?;
                let is_merge_key = text == "<<" && style == ScalarStyle::Plain;
                self.add(Node { data, line: self.line, height: 0, is_merge_key }, anchor)
            }
            EventData::Alias { anchor } => {
                let node = self.anchors.get(&anchor).ok_or_else(|| self.error("an alias has no anchor before it"))?;
                self.aliased += node.data.weight();
                if self.aliased > limits::ALIAS_BYTES {
                    let what = format!("YAML aliases expand to more than {} MiB", limits::ALIAS_BYTES >> 20);
                    return Err(limits::exceeded(what, self.file.at(self.line)));
                }
                self.add(Node { line: self.line, ..node.clone() }, None)
            }
            EventData::SequenceStart { anchor, tag, .. } | EventData::MappingStart { anchor, tag, .. } => {
                let is_unsafe = self.in_unsafe() || tag.is_some_and(|tag| short(&tag) == "unsafe");
                self.open.push(Open { anchor, line: self.line, is_unsafe, children: Vec::new() });
                self.check_nesting(0)
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                let Some(Open { anchor, line, children, .. }) = self.open.pop() else { return Ok(()) };
                let height = 1 + children.iter().map(|child| child.height).max().unwrap_or(0);
                let data = match event {
                    EventData::MappingEnd => self.mapping(&children)?,
                    _ => Data::List(children.into_iter().map(|child| child.data).collect()),
                };
                self.add(Node { data, line, height, is_merge_key: false }, anchor)
            }
            _ => Ok(()),
        }
    }

    fn in_unsafe(&self) -> bool {
        self.open.last().is_some_and(|open| open.is_unsafe)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&str>) -> Result<Data, Box<Finding>> {
        let data = match tag.map(short) {
            Some("vault" | "vault-encrypted") => Data::Vault(text.into()),
            Some("unsafe") => Data::Unsafe(text.into()),
            Some("float") => text.parse().map_or_else(|_| Data::text(text), |number| Data::Float(number, text.into())),
            Some("int" | "bool" | "null" | "timestamp") => yaml_scalar::resolve(text),
            None if style == ScalarStyle::Plain => yaml_scalar::resolve(text),
            None | Some("str" | "binary" | "python/unicode" | "") => Data::text(text),
            Some(_) => return Err(self.error(BAD_TAG)),
        };
        Ok(match data {
            Data::Text(text) if self.in_unsafe() => Data::Unsafe(text),
            other => other,
        })
    }

    fn check_nesting(&self, height: usize) -> Result<(), Box<Finding>> {
        if self.open.len() + height <= limits::NESTING {
            return Ok(());
        }
        Err(limits::exceeded(format!("YAML is nested more than {} deep", limits::NESTING), self.file.at(self.line)))
    }

    fn add(&mut self, node: Node, anchor: Option<String>) -> Result<(), Box<Finding>> {
        self.check_nesting(node.height)?;
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(open) => open.children.push(node),
            None => self.root = Some(node.data),
        }
        Ok(())
    }

    /// A mapping's own keys beat merged ones, and of those the earlier in a list wins.
    fn mapping(&self, children: &[Node]) -> Result<Data, Box<Finding>> {
        let (pairs, _) = children.as_chunks::<2>();
        let mut map = Map::with_capacity(pairs.len());
        for [key, value] in pairs.iter().filter(|[key, _]| key.is_merge_key) {
            let sources = if let Data::List(items) = &value.data { items } else { std::slice::from_ref(&value.data) };
            for source in sources.iter().rev() {
                let Data::Map(source) = source else {
                    return Err(syntax_error(self.file, key.line, "`<<` takes a mapping or a list of them"));
                };
                map.extend(source.iter().map(|(key, entry)| (key.clone(), entry.clone())));
            }
        }
        for [key, value] in pairs.iter().filter(|[key, _]| !key.is_merge_key) {
            let name = key.data.as_key().ok_or_else(|| syntax_error(self.file, key.line, "a key is not plain text"))?;
            map.insert(name, Entry { line: key.line, value: value.data.clone() });
        }
        Ok(Data::Map(Arc::new(map)))
    }
}
