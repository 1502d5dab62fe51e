//! One line of `kubectl describe`, with the lines indented below it.

/// A line, split where it has the form `Key: value`.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub indent: usize,
    pub key: &'a str,
    pub value: &'a str,
}
