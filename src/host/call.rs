//! One round trip to a host, and its one encoding: every value is a quoted word, and all code is in `.sh` files.

use std::time::Duration;

use crate::remote::Input;
use crate::text::quote;

#[derive(Clone)]
pub struct Call {
    /// What it does, for the debug log.
    pub(super) name: &'static str,
    items: Vec<Item>,
    pub(super) input: Input,
    pub(super) timeout: Duration,
    pub(super) allows_for_load: bool,
    /// The file with the id of the process in whose network namespace it runs.
    network_of: Option<String>,
}

#[derive(Clone, PartialEq)]
enum Item {
    /// It may hold a secret, so it is never logged.
    Assignment(String),
    Script(&'static str),
    /// Its words show in the process list and in the debug log.
    Command(Vec<String>),
    /// A command whose failure does not matter.
    Attempt(Vec<String>),
}

pub(super) fn words(words: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    words.into_iter().map(|word| word.to_string()).collect()
}

fn quoted(words: &[String]) -> String {
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}

impl Call {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            items: Vec::new(),
            input: Input::None,
            timeout: Duration::from_secs(60),
            allows_for_load: true,
            network_of: None,
        }
    }

    fn with(mut self, item: Item) -> Self {
        self.items.push(item);
        self
    }

    pub fn set(self, variable: &str, value: impl ToString) -> Self {
        self.with(Item::Assignment(format!("{variable}={}", quote(value.to_string()))))
    }

    pub fn set_list(self, variable: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with(Item::Assignment(format!("{variable}=({})", quoted(&words(values)))))
    }

    pub fn script(self, text: &'static str) -> Self {
        self.with(Item::Script(text))
    }

    /// A script that only defines functions, and so is sent once.
    pub(super) fn library(self, text: &'static str) -> Self {
        if self.items.contains(&Item::Script(text)) { self } else { self.script(text) }
    }

    pub fn command(self, command: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with(Item::Command(words(command)))
    }

    pub(super) fn attempt(self, command: impl IntoIterator<Item = impl ToString>) -> Self {
        self.with(Item::Attempt(words(command)))
    }

    /// What is printed from here on is found under this name in the reply.
    pub fn section(self, name: &str) -> Self {
        self.command(["section", name])
    }

    /// Does the other call's work too, in the same round trip.
    pub fn then(mut self, other: impl Into<Option<Self>>) -> Self {
        self.items.extend(other.into().into_iter().flat_map(|other| other.items));
        self
    }

    pub(super) fn after(mut self, first: Self) -> Self {
        self.items.splice(..0, first.items);
        self
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// A time-out that the operator has set, which holds however busy the host is.
    pub(super) fn deadline(self, timeout: Duration) -> Self {
        Self { timeout, allows_for_load: false, ..self }
    }

    pub(super) fn input(self, input: Input) -> Self {
        Self { input, ..self }
    }

    /// Its whole text is then on a command line, so it must hold no secret.
    pub fn in_network_of(self, pid_file: Option<&str>) -> Self {
        Self { network_of: pid_file.map(str::to_owned), ..self }
    }

    pub(super) fn commands(&self) -> impl Iterator<Item = String> {
        self.items.iter().filter_map(|item| match item {
            Item::Command(words) | Item::Attempt(words) if !["set", "section"].contains(&&*words[0]) => {
                Some(words.join(" "))
            }
            _ => None,
        })
    }

    /// The last section shows that the script ran to its end.
    pub(super) fn encode(&self, mark: &str) -> String {
        let lines = self.items.iter().map(|item| match item {
            Item::Assignment(line) => format!("{line}\n"),
            Item::Script(text) => (*text).to_owned(),
            Item::Command(words) => format!("{}\n", quoted(words)),
            Item::Attempt(words) => format!("{} 2>/dev/null || true\n", quoted(words)),
        });
        let text =
            format!("REPLY_MARK={mark}\n{}{}section end\n", include_str!("sh/call.sh"), lines.collect::<String>());
        match &self.network_of {
            Some(pid_file) => format!("nsenter -t \"$(<{})\" -n bash -c {}", quote(pid_file), quote(text)),
            None => text,
        }
    }

    /// For primitives that touch nothing but what they are given.
    #[cfg(test)]
    pub fn run_here(&self) -> super::Reply {
        let bash = std::process::Command::new("bash").env("LC_ALL", "C").args(["-c", &self.encode("mark")]).output();
        super::Reply::parse(&bash.unwrap().stdout, "mark")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_one_word_and_cannot_start_a_section() {
        let text = "a b'$(id)`id`\\\n\"!*\x1eend\n";
        let call = Call::new("test").section("word").command(["printf", "%s", text]);
        let reply = call.section("list").set_list("list", [text]).script("printf %s \"${list[@]}\"\n").run_here();
        assert_eq!([reply.find("word"), reply.find("list")], [Some(text); 2]);
    }
}
