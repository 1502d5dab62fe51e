//! A finding as people read it.

use console::Style;

use crate::finding::{Finding, Severity};
use crate::text::{list, printable};

const MOST_HOSTS: usize = 8;
const MOST_EVIDENCE: usize = 8;
const MOST_CONSEQUENCES: usize = 5;

pub(super) fn render(finding: &Finding, for_stderr: bool) -> String {
    let plain = if for_stderr { Style::new().for_stderr() } else { Style::new() };
    let colour = match finding.severity {
        Severity::Error => plain.clone().red(),
        Severity::Warning => plain.clone().yellow(),
        Severity::Info => plain.clone().cyan(),
    };
    let title = colour.bold().apply_to(format!("{}[{}]", finding.severity, printable(&finding.id)));
    let mut text = format!("{title}: {}\n", printable(&finding.message));
    let label_style = plain.dim();
    let mut section = |label: &str, lines: Vec<String>, most: usize| {
        let hidden = lines.len().saturating_sub(most);
        let rest = (hidden > 0).then(|| format!("and {hidden} more"));
        let shown = printable(&lines.into_iter().take(most).chain(rest).collect::<Vec<_>>().join("\n"));
        for (index, line) in shown.lines().enumerate() {
            let label = format!("{:<9}", if index == 0 { label } else { "" });
            text.push_str(&format!("  {} {line}\n", label_style.apply_to(label)));
        }
    };
    section("at:", finding.location.iter().map(ToString::to_string).collect(), 1);
    section("hosts:", vec![list(&finding.hosts, MOST_HOSTS)], 1);
    section("evidence:", finding.evidence.clone(), MOST_EVIDENCE);
    let consequences = finding.consequences.iter().map(|effect| format!("[{}] {}", effect.id, effect.message));
    section("led to:", consequences.collect(), MOST_CONSEQUENCES);
    section("fix:", vec![finding.fix.clone()], 1);
    text
}
