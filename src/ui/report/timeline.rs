//! The phases and each host's steps on one time axis.

use std::collections::BTreeMap;

use super::html::{duration, escape};
use super::steps::{Step, critical_path};
use crate::event::{Event, Stamped};

const ROW_PIXELS: usize = 17;

pub(super) fn section(events: &[Stamped], steps: &[Step]) -> String {
    let begun = || steps.iter().filter(|step| step.start_ms.is_some());
    let Some(total_ms) = begun().map(|step| step.end_ms.max(1)).max() else { return String::new() };
    let axis = Axis { total_ms };
    let path = critical_path(steps);
    let phases = events.iter().find_map(|Stamped { event, .. }| match event {
        Event::Started { phases, .. } => Some(phases),
        _ => None,
    });
    let phases = phases.into_iter().flatten().filter_map(|phase| {
        let own = || begun().filter(|step| step.name.phase() == phase.id);
        let (from, to) = (own().filter_map(|step| step.start_ms).min()?, own().map(|step| step.end_ms).max()?);
        let class = if own().any(|step| step.state().0 == "failed") { "failed" } else { "phase" };
        let took = duration(to.saturating_sub(from));
        Some(lane(&phase.title, 1, &axis.bar(class, (from, to), 0, &took, &format!("{}: {took}", phase.title))))
    });
    let mut by_host: BTreeMap<Option<&str>, Vec<&Step>> = BTreeMap::new();
    begun().for_each(|step| by_host.entry(step.name.host()).or_default().push(step));
    let hosts = by_host.iter().map(|(host, steps)| {
        // Steps that overlap go on rows of their own.
        let mut row_ends: Vec<u64> = Vec::new();
        let bar = |step: &&Step| {
            let from = step.start_ms.unwrap_or(0);
            let row = row_ends.iter().position(|end| *end <= from).unwrap_or(row_ends.len());
            row_ends.resize(row_ends.len().max(row + 1), 0);
            row_ends[row] = step.end_ms;
            let (class, state) = step.state();
            let critical = if path.iter().any(|on_path| on_path.name == step.name) { " critical" } else { "" };
            let tip = format!("{}: {state}, {}", step.name, duration(step.took_ms()));
            axis.bar(&format!("{class}{critical}"), (from, step.end_ms), row, step.name.name(), &tip)
        };
        let bars: String = steps.iter().map(bar).collect();
        lane(host.unwrap_or("whole cluster"), row_ends.len(), &bars)
    });
    let keys = [
        ("changed", "changed"),
        ("unchanged", "unchanged"),
        ("failed", "failed"),
        ("open", "not finished"),
        ("changed critical", "critical path"),
    ];
    let keys: String =
        keys.iter().map(|(class, label)| format!(r#"<span><i class="key {class}"></i>{label}</span>"#)).collect();
    let (ticks, phases, hosts) = (axis.ticks(), phases.collect::<String>(), hosts.collect::<String>());
    let chart = format!(r#"<div class="timeline">{ticks}{phases}{ticks}{hosts}</div>"#);
    format!(r#"<section><h2>Timeline</h2><p class="legend">{keys}</p><div class="wide">{chart}</div></section>"#)
}

fn lane(label: &str, rows: usize, bars: &str) -> String {
    let (label, height) = (escape(label), rows * ROW_PIXELS);
    format!(r#"<div class="label">{label}</div><div class="lane" style="height:{height}px">{bars}</div>"#)
}

struct Axis {
    total_ms: u64,
}

impl Axis {
    fn percent(&self, ms: u64) -> f64 {
        100.0 * ms as f64 / self.total_ms as f64
    }

    fn bar(&self, class: &str, (from, to): (u64, u64), row: usize, label: &str, tip: &str) -> String {
        let (left, width) = (self.percent(from), self.percent(to.saturating_sub(from)));
        let label = if width >= 4.0 { escape(label) } else { String::new() };
        let place = format!("left:{left:.2}%;width:{width:.2}%;top:{}px", row * ROW_PIXELS);
        format!(r#"<div class="bar {class}" style="{place}" title="{}">{label}</div>"#, escape(tip))
    }

    /// At most ten, at round times.
    fn ticks(&self) -> String {
        let mut round = (0..18).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
        let step = round.find(|step| self.total_ms / step < 10).unwrap_or(self.total_ms);
        let tick = |ms: u64| format!(r#"<span style="left:{:.2}%">{} s</span>"#, self.percent(ms), ms as f64 / 1000.0);
        let times = (0..10).map(|index| index * step).filter(|ms| self.percent(*ms) < 96.0);
        format!(r#"<div></div><div class="ticks">{}</div>"#, times.map(tick).collect::<String>())
    }
}
