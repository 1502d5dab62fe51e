//! What an object says of itself.

use std::time::Duration;

use serde_json::Value;

use super::{items, text_at};

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    /// It will not get there by itself, once it has been so for the given time.
    Stuck(String, Duration),
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|condition| condition["type"] == kind)
}

pub fn holds(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == "True")
}

pub fn condition_message(object: &Value, kind: &str) -> String {
    condition(object, kind).map_or("it has no status yet", |condition| text_at(condition, "/message")).to_owned()
}
