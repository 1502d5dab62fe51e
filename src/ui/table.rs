//! Columns of text, and the closing table of phases.

use console::{Alignment, Style, measure_text_width, pad_str};

use super::Printer;
use crate::event::PhaseState;
use crate::store::{PhaseSummary, Summary};
use crate::text::printable;

pub fn duration(ms: u64) -> String {
    match ms / 1000 {
        0..60 => format!("{:.1} s", ms as f64 / 1000.0),
        seconds => format!("{} min {:02} s", seconds / 60, seconds % 60),
    }
}

pub(super) fn state_word(state: PhaseState) -> &'static str {
    match state {
        PhaseState::Complete => "complete",
        PhaseState::Failed => "failed",
        PhaseState::Incomplete => "incomplete",
        PhaseState::NotStarted => "not started",
    }
}

impl Printer {
    /// Rows under a header, in aligned columns. Words that state a condition are coloured.
    pub fn table<const N: usize>(&self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let rows = [header.map(str::to_owned)].into_iter().chain(rows);
        let rows: Vec<[String; N]> = rows.map(|row| row.map(|cell| printable(&cell).replace('\n', " "))).collect();
        let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
        let widths: [usize; N] = std::array::from_fn(width);
        for (index, row) in rows.iter().enumerate() {
            let cells = row.iter().zip(widths).map(|(cell, width)| {
                let style = match cell.as_str() {
                    _ if index == 0 => Style::new().bold(),
                    "complete" | "healthy" => Style::new().green(),
                    "failed" | "unhealthy" => Style::new().red().bold(),
                    "incomplete" | "not checked" => Style::new().yellow(),
                    _ => Style::new(),
                };
                pad_str(&style.apply_to(cell).to_string(), width, Alignment::Left, None).into_owned()
            });
            self.styled(cells.collect::<Vec<_>>().join("   ").trim_end());
        }
    }

    /// By the names that `--phase` takes. Of those that changed nothing, only the ones that check are shown.
    pub fn phases(&self, summary: &Summary) {
        let is_idle = |phase: &PhaseSummary| phase.state == PhaseState::Complete && phase.changed == 0;
        let shown =
            summary.phases.iter().filter(|phase| !is_idle(phase) || ["preflight", "verify"].contains(&&*phase.phase));
        let rows = shown.map(|phase| {
            let shown = |text: String| if phase.state == PhaseState::NotStarted { "-".to_owned() } else { text };
            let state = state_word(phase.state).to_owned();
            [phase.phase.clone(), state, shown(phase.changed.to_string()), shown(duration(phase.duration_ms))]
        });
        self.table(["PHASE", "STATE", "CHANGED", "DURATION"], rows);
    }
}
