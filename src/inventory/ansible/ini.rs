//! Ansible's INI inventories. No message quotes a value, which may be a password.

use std::sync::Arc;

use indexmap::IndexMap;

use super::builder::{Builder, is_variable_name, syntax_error};
use super::data::Data;
use super::literal;
use super::model::{UNGROUPED, Variable};
use crate::finding::{Finding, Id, Location};
use crate::inventory::draft::excerpt;
use crate::inventory::file::TextFile;
use crate::text::closest;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Children,
    Variables,
    /// Its header is wrong, so its lines mean nothing.
    Unknown,
}

/// A group that was used before its own section.
struct Promise {
    at: Location,
    parents: Vec<usize>,
}

struct Reader<'a> {
    builder: &'a mut Builder,
    group: usize,
    section: Section,
    promised: IndexMap<String, Promise>,
}

/// Mistakes join the builder's findings. Only a limit ends the reading.
pub fn read(file: &TextFile, from_vault: bool, builder: &mut Builder) -> Result<(), Box<Finding>> {
    let mut reader = Reader { builder, group: UNGROUPED, section: Section::Hosts, promised: IndexMap::new() };
    for (index, line) in file.text.lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let blank = Variable { value: Data::Null, at: Arc::new(file.at(index + 1)), from_vault };
        match reader.line(line, &blank) {
            Err(finding) if finding.id == Id::InventoryLimit => return Err(finding),
            result => reader.builder.findings.extend(result.err().map(|finding| *finding)),
        }
    }
    let Reader { builder, promised, .. } = reader;
    for (count, (name, promise)) in promised.iter().enumerate() {
        let name = excerpt(name);
        let declared = builder.inventory.groups.keys().filter(|group| count < 10 && !promised.contains_key(*group));
        let fix = match closest(&name, declared.map(String::as_str)) {
            Some(likely) => format!("Did you mean `{likely}`?"),
            None => format!("Add a section `[{name}]` or `[{name}:children]`, even an empty one."),
        };
        builder.findings.push(*syntax_error(format!("the group `{name}` has no section of its own"), &promise.at, fix));
    }
    Ok(())
}

/// The group and the kind of `[group:kind]  # comment`.
pub fn header(line: &str) -> Option<(&str, Option<&str>)> {
    let (inside, after) = line.strip_prefix('[')?.split_once(']')?;
    let (name, kind) = inside.split_once(':').map_or((inside, None), |(name, kind)| (name, Some(kind)));
    let valid = !name.is_empty() && !inside.contains(char::is_whitespace) && is_blank(after);
    valid.then_some((name, kind))
}

fn is_blank(rest: &str) -> bool {
    rest.trim_start().chars().next().is_none_or(|first| first == '#')
}

impl Reader<'_> {
    fn line(&mut self, line: &str, blank: &Variable) -> Result<(), Box<Finding>> {
        if let Some((name, kind)) = header(line) {
            return self.start_section(name, kind, &blank.at);
        }
        let follows_bracket = line.split_once(']').map(|(_, after)| after.trim_start());
        let is_unclosed = follows_bracket.is_none() && !line.contains('=');
        if line.starts_with('[')
            && (line.ends_with(']') || is_unclosed || follows_bracket.is_some_and(|rest| rest.starts_with(';')))
        {
            self.section = Section::Unknown;
            let fix = "Write `[group]`, `[group:vars]` or `[group:children]`, without spaces. Only `#` starts a comment here.";
            return Err(syntax_error("this is not a section header", &blank.at, fix));
        }
        match self.section {
            Section::Hosts => self.host_line(line, blank),
            Section::Children => self.child_line(line, &blank.at),
            Section::Variables => self.variable_line(line, blank),
            Section::Unknown => Ok(()),
        }
    }

    fn start_section(&mut self, name: &str, kind: Option<&str>, at: &Location) -> Result<(), Box<Finding>> {
        self.section = match kind {
            None | Some("hosts") => Section::Hosts,
            Some("children") => Section::Children,
            Some("vars") => Section::Variables,
            Some(_) => Section::Unknown,
        };
        let is_new = !self.builder.inventory.groups.contains_key(name);
        self.group = self.builder.group(name, at)?;
        if self.section != Section::Variables {
            let parents = self.promised.swap_remove(name).map(|promise| promise.parents).unwrap_or_default();
            parents.into_iter().for_each(|parent| self.builder.add_child(parent, self.group));
        } else if is_new {
            self.promise(name, at);
        }
        if self.section == Section::Unknown {
            let message = format!("`:{}` is not a kind of section", excerpt(kind.unwrap_or_default()));
            return Err(syntax_error(message, at, "Use `[group]`, `[group:vars]` or `[group:children]`."));
        }
        Ok(())
    }

    fn promise(&mut self, group: &str, at: &Location) -> &mut Promise {
        self.promised.entry(group.to_owned()).or_insert_with(|| Promise { at: at.clone(), parents: Vec::new() })
    }

    fn child_line(&mut self, line: &str, at: &Location) -> Result<(), Box<Finding>> {
        let (name, rest) =
            line.split_at(line.find(|c: char| c.is_whitespace() || ":]=".contains(c)).unwrap_or(line.len()));
        if !is_blank(rest) {
            let fix = "List one group a line. Variables go under `[group:vars]` and hosts under `[group]`.";
            return Err(syntax_error("this is not a group's name", at, fix));
        }
        let parent = self.group;
        match self.builder.inventory.groups.get_index_of(name) {
            Some(child) => self.builder.add_child(parent, child),
            None => self.promise(name, at).parents.push(parent),
        }
        Ok(())
    }

    fn variable_line(&mut self, line: &str, blank: &Variable) -> Result<(), Box<Finding>> {
        let Some((name, text)) = line.split_once('=').map(|(name, text)| (name.trim(), text.trim())) else {
            let fix = "Write `name=value`, all on one line: INI has no continuation lines, and no `name: value`.";
            return Err(syntax_error("this line under `:vars` has no `=`", &blank.at, fix));
        };
        let typed = literal::parse(text);
        let has_comment = text.starts_with('#') || [" #", "\t#", " ; "].iter().any(|mark| text.contains(mark));
        if !is_variable_name(name) {
            let message = "Ansible takes this line for a variable, but what comes before its `=` is no name";
            self.builder.warn(Id::InventoryWrappedLine, message, &blank.at, "Join it to the line above.");
        } else if has_comment && typed.is_none() {
            let message = format!("Ansible takes the comment on this line as part of the value of `{}`", excerpt(name));
            let fix = "Move the comment to a line of its own, or put the value in quotes.";
            self.builder.warn(Id::InventoryCommentInValue, message, &blank.at, fix);
        }
        let value = typed.unwrap_or_else(|| Data::text(text));
        self.builder.set_for_group(self.group, name, Variable { value, ..blank.clone() });
        Ok(())
    }

    fn host_line(&mut self, line: &str, blank: &Variable) -> Result<(), Box<Finding>> {
        let at = &*blank.at;
        let words =
            shell_words(line).map_err(|why| syntax_error(why, at, "Write the host and its variables on one line."))?;
        let Some((pattern, assignments)) = words.split_first() else { return Ok(()) };
        if pattern == "---" || (pattern.ends_with(':') && !pattern.ends_with("::")) {
            let fix = "Write the whole file in one of the two forms.";
            return Err(syntax_error("this is YAML in an INI file", at, fix));
        }
        let assignment = |word: &String| {
            let (name, text) = word.split_once('=')?;
            let value = literal::parse(text).unwrap_or_else(|| Data::text(text));
            Some((name.to_owned(), Variable { value, ..blank.clone() }))
        };
        let Some(variables) = assignments.iter().map(assignment).collect::<Option<Vec<_>>>() else {
            let fix = "Leave no spaces around `=`, and put a value that has spaces in quotes.";
            return Err(syntax_error("a word after the host's name is not `name=value`", at, fix));
        };
        if pattern.contains('=') {
            let fix = "Join it to the host's line, or move it under `[group:vars]`.";
            self.builder.warn(Id::InventoryWrappedLine, "Ansible takes this assignment for a host's name", at, fix);
        }
        self.builder.add_hosts(self.group, pattern, &variables, at)
    }
}

/// Python's `shlex.split` with comments. Unlike in a shell, `#` starts a comment in the middle of a word too.
fn shell_words(line: &str) -> Result<Vec<String>, &'static str> {
    const UNCLOSED: &str = "a quotation mark is not closed";
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            '#' => break,
            ' ' | '\t' => words.extend(word.take()),
            '\\' => word.get_or_insert_default().push(chars.next().ok_or("a backslash does not continue a line")?),
            '\'' | '"' => {
                let word = word.get_or_insert_default();
                loop {
                    match chars.next().ok_or(UNCLOSED)? {
                        closing if closing == c => break,
                        '\\' if c == '"' => match chars.next().ok_or(UNCLOSED)? {
                            escaped @ ('"' | '\\') => word.push(escaped),
                            other => word.extend(['\\', other]),
                        },
                        other => word.push(other),
                    }
                }
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    Ok(words)
}
