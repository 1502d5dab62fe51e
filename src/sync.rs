//! Locking that every layer shares.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in this crate guards state that a panic could leave half-changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
