//! Names the cause of a failure from evidence. Nothing here does I/O.

mod catalog;

pub use catalog::{Entry, catalog};
