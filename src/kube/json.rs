//! Objects as JSON.

use serde_json::Value;

use crate::text::url_escape;

/// The string at a JSON pointer, or an empty one.
pub fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The array at a JSON pointer, or an empty one.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// Such as `Deployment kube-system/coredns`.
pub fn describe(object: &Value) -> String {
    let (kind, name) = (text_at(object, "/kind"), text_at(object, "/metadata/name"));
    match text_at(object, "/metadata/namespace") {
        "" => format!("{kind} {name}"),
        namespace => format!("{kind} {namespace}/{name}"),
    }
}

pub(super) fn group_path(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", url_escape(group), url_escape(version)),
        None => format!("/api/{}", url_escape(api_version)),
    }
}

pub(crate) fn node_path(name: &str) -> String {
    format!("/api/v1/nodes/{name}")
}
