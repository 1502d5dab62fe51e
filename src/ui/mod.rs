//! The only code that prints. Results go to stdout and progress to stderr.

mod finding;
mod printer;
pub mod report;

pub use printer::{Format, Printer};
