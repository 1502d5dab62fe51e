//! The only code that prints. Results go to stdout and progress to stderr.

pub mod log;
mod bars;
mod dry_run;
mod finding;
mod health;
mod how_to_use;
mod printer;
pub mod prompt;
pub mod report;
mod run_view;
pub mod table;

pub use printer::{Format, Printer};
pub use run_view::RunView;
