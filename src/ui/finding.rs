//! A finding as people read it.

use console::Style;

use crate::finding::{Finding, Severity};
use crate::text::{list, printable, wrap};

const MOST_HOSTS: usize = 8;
const MOST_EVIDENCE: usize = 8;
const MOST_CONSEQUENCES: usize = 5;

/// Without a `width`, as in a file or a pipe, no line is wrapped, so that each can be searched for.
pub(super) fn render(finding: &Finding, for_stderr: bool, width: Option<usize>) -> String {
    let wrapped = |text: String, margin: usize, hanging| match width {
        Some(width) => wrap(&text, width - margin, hanging).join("\n"),
        None => text,
    };
    let plain = if for_stderr { Style::new().for_stderr() } else { Style::new() };
    let colour = match finding.severity {
        Severity::Error => plain.clone().red(),
        Severity::Warning => plain.clone().yellow(),
        Severity::Info => plain.clone().cyan(),
    };
    let title = format!("{}[{}]", finding.severity, printable(finding.id.as_str()));
    let text = wrapped(format!("{title}: {}", printable(&finding.message)), 0, "  ");
    let mut text = format!("{}{}\n", colour.bold().apply_to(&title), text.strip_prefix(&title).unwrap_or(&text));
    let label_style = plain.dim();
    let mut section = |label: &str, lines: Vec<String>, most: usize| {
        let hidden = lines.len().saturating_sub(most);
        let rest = (hidden > 0).then(|| format!("and {hidden} more"));
        let shown = printable(&lines.into_iter().take(most).chain(rest).collect::<Vec<_>>().join("\n"));
        for (index, line) in wrapped(shown, 12, "").lines().enumerate() {
            let label = format!("{:<9}", if index == 0 { label } else { "" });
            text.push_str(&format!("  {} {line}\n", label_style.apply_to(label)));
        }
    };
    section("at:", finding.location.iter().map(ToString::to_string).collect(), 1);
    section("hosts:", vec![list(&finding.hosts, MOST_HOSTS)], 1);
    section("evidence:", finding.evidence.clone(), MOST_EVIDENCE);
    let consequences = finding.consequences.iter().map(|effect| format!("[{}] {}", effect.id, effect.message));
    section("caused:", consequences.collect(), MOST_CONSEQUENCES);
    section("fix:", vec![finding.fix.clone()], 1);
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Id;

    #[test]
    fn a_finding_fits_the_terminal_and_keeps_its_words() {
        let finding = Finding::error(Id::HostClockSkew, "The clock of this host is off by a long way, it seems to us");
        let [narrow, whole] =
            [Some(40), None].map(|width| console::strip_ansi_codes(&render(&finding, false, width)).into_owned());
        assert!(narrow.lines().all(|line| line.len() <= 40), "{narrow}");
        assert_eq!(whole.lines().count(), 2);
        assert!(narrow.split_whitespace().eq(whole.split_whitespace()));
    }
}
