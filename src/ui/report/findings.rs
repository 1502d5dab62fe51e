//! The findings, most likely cause first.

use super::html::escape;
use crate::finding::{Finding, Severity};

pub(super) fn section(findings: &[&Finding]) -> String {
    let (notes, faults): (Vec<&Finding>, Vec<&Finding>) =
        findings.iter().partition(|finding| finding.severity == Severity::Info);
    let cards = |findings: &[&Finding]| findings.iter().map(|finding| card(finding)).collect::<String>();
    let faults =
        if faults.is_empty() { r#"<p class="dim">No errors and no warnings.</p>"#.to_owned() } else { cards(&faults) };
    let notes = match notes.len() {
        0 => String::new(),
        number => format!("<details><summary>For information ({number})</summary>{}</details>", cards(&notes)),
    };
    format!("<section><h2>Findings</h2>{faults}{notes}</section>")
}

fn card(finding: &Finding) -> String {
    let effect = |effect: &Finding| {
        format!("<li><code>{}</code> {}{}</li>", escape(effect.id.as_str()), escape(&effect.message), quoted(effect))
    };
    let effects: String = finding.consequences.iter().map(effect).collect();
    let rows = [
        ("At", finding.location.as_ref().map(|location| escape(&location.to_string())).unwrap_or_default()),
        ("Hosts", escape(&finding.hosts.join(", "))),
        ("Evidence", quoted(finding)),
        ("Led to", if effects.is_empty() { effects } else { format!("<ul>{effects}</ul>") }),
        ("Fix", with_code(&finding.fix)),
    ];
    let rows = rows.iter().filter(|(_, html)| !html.is_empty());
    let rows: String = rows.map(|(label, html)| format!("<dt>{label}</dt><dd>{html}</dd>")).collect();
    let (severity, id, message) = (finding.severity, escape(finding.id.as_str()), escape(&finding.message));
    format!(
        r#"<article class="{severity}"><p class="tag">{severity} · {id}</p><h3>{message}</h3><dl>{rows}</dl></article>"#
    )
}

/// Sets what is between backticks as code.
fn with_code(text: &str) -> String {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => escape(part),
        _ => format!("<code>{}</code>", escape(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

fn quoted(finding: &Finding) -> String {
    let lines = &finding.evidence;
    if lines.is_empty() { String::new() } else { format!("<pre>{}</pre>", escape(&lines.join("\n"))) }
}
