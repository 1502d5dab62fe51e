//! The only code that prints. Results go to stdout and progress to stderr.

mod bars;
mod dry_run;
mod finding;
pub mod log;
mod printer;
pub mod prompt;
pub mod report;
mod run_view;
pub mod table;

pub use printer::{Format, Printer};
pub use run_view::RunView;
