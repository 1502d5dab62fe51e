//! Questions on the terminal.

use std::io::IsTerminal;

use console::Term;

use super::bars::SCREEN;
use crate::text::printable;

pub fn is_possible() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Blocks until the operator has typed a line. `None` where nobody can answer.
pub fn ask(question: &str, secret: bool) -> Option<String> {
    if !is_possible() {
        return None;
    }
    SCREEN.suspend(|| {
        let terminal = Term::stderr();
        terminal.write_str(&format!("{} ", printable(question).trim_end())).ok()?;
        if secret {
            terminal.read_secure_line().ok()
        } else {
            terminal.read_line().ok().map(|line| line.trim().to_owned())
        }
    })
}
