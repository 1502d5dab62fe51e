//! The self-contained HTML report of a run: findings, a timeline by host, and the evidence.

mod evidence;
mod findings;
mod html;
mod steps;
mod timeline;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::event::{Event, Stamped};
use crate::finding::Finding;
use crate::gather::Gathered;
use crate::text::count;
use html::{duration, escape};

/// One page, with no script and nothing fetched from elsewhere.
pub fn render(events: &[Stamped], gathered: Option<&Gathered>) -> String {
    let (title, heading) = heading(events, gathered);
    let diagnosed = gathered.map_or(&[][..], Gathered::findings);
    let mut all: Vec<&Finding> = diagnosed.iter().collect();
    for Stamped { event, .. } in events {
        if let Event::Finding(finding) = event {
            all.extend(Some(finding).filter(|finding| !diagnosed.contains(finding)));
        }
    }
    all[diagnosed.len()..].sort_by_key(|finding| finding.severity);
    let steps = steps::of(events);
    let head = format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{}</style>
</head>
<body>"#,
        include_str!("style.css")
    );
    [
        head,
        heading,
        findings::section(&all),
        timeline::section(events, &steps),
        steps::section(&steps),
        gathered.map(evidence::section).unwrap_or_default(),
        "</body>\n</html>\n".to_owned(),
    ]
    .join("\n")
}

/// The page's title, and its header.
fn heading(events: &[Stamped], gathered: Option<&Gathered>) -> (String, String) {
    let Some(Event::Started { command, cluster, time, dry_run, run, .. }) = events.first().map(|first| &first.event)
    else {
        let (cluster, time) = gathered.map(Gathered::origin).unwrap_or_default();
        let time = OffsetDateTime::from_unix_timestamp(time).ok().and_then(|time| time.format(&Rfc3339).ok());
        let title = escape(&format!("{cluster}: gathered evidence"));
        let header = format!(r#"<header><h1>{title}</h1><p class="dim">{}</p></header>"#, time.unwrap_or_default());
        return (title, header);
    };
    let end = events.iter().rev().find_map(|Stamped { event, .. }| match event {
        Event::Finished { ok, changed, resume, .. } => Some((*ok, *changed, resume.as_deref())),
        _ => None,
    });
    let (class, verdict) = match end {
        Some((true, ..)) => ("ok", "finished"),
        _ => ("error", "did not finish"),
    };
    let title = escape(&format!("{cluster}: {command}{} {verdict}", if *dry_run { " (dry run)" } else { "" }));
    let took = duration(events.last().map_or(0, |last| last.at_ms));
    let changed = end.map(|(_, changed, _)| format!(" · {} changed", count(changed, "step"))).unwrap_or_default();
    let resume = end.and_then(|(.., resume)| resume).map(escape);
    let resume = resume.map(|line| format!("<p>Resume with <code>{line}</code></p>")).unwrap_or_default();
    let facts = escape(&format!("{time} · {took}{changed} · run {run}"));
    let header = format!(r#"<header class="{class}"><h1>{title}</h1><p class="dim">{facts}</p>{resume}</header>"#);
    (title, header)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(text: &str) -> Vec<Stamped> {
        let step = |name: &str, after: Option<&str>, from: u64, to: u64, outcome: &str| {
            [
                json!({"event": "step_started", "step": name, "after": after, "at_ms": from}),
                json!({"event": "step_finished", "step": name, "outcome": outcome, "reason": text, "at_ms": to,
                    "changes": [{"summary": text, "diff": text}]}),
            ]
        };
        let finding = json!({"event": "finding", "id": text, "severity": "error", "hosts": [text], "message": text,
            "evidence": [text], "fix": text, "at_ms": 950});
        let events = [
            step("etcd/config@a", None, 0, 100, "changed"),
            step(&format!("etcd/side@{text}"), None, 0, 950, "ok"),
            step("etcd/service@a", Some("etcd/config@a"), 100, 900, "failed"),
        ];
        events.into_iter().flatten().chain([finding]).map(|event| serde_json::from_value(event).unwrap()).collect()
    }

    #[test]
    fn markup_and_escapes_stay_text() {
        let page = render(&run("\"><script>alert(1)</script>\x1b[2J"), None);
        assert!(!page.contains("<script") && !page.contains('\x1b'));
        assert!(page.contains("&quot;&gt;&lt;script&gt;alert(1)"));
    }

    #[test]
    fn the_critical_path_leads_to_the_failed_step() {
        let events = run("b");
        let steps = steps::of(&events);
        let path: Vec<&str> = steps::critical_path(&steps).iter().map(|step| step.name.as_str()).collect();
        assert_eq!(path, ["etcd/config@a", "etcd/service@a"]);
    }
}
