//! What most hosts agree on.

/// The commonest value. Of equals, the first wins.
pub fn commonest<T: PartialEq + Clone>(values: &[T]) -> Option<T> {
    values.iter().rev().max_by_key(|value| values.iter().filter(|other| other == value).count()).cloned()
}
