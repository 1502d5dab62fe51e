//! Text that must never be printed, and bytes that cannot be guessed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

/// A password, token or private key. Debug output and serialisation show a mask.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub const MASK: &'static str = "********";

    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

/// In TOML it is text, `{ env = "NAME" }` or `{ file = "PATH" }`.
impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"], "writeOnly": true, "minProperties": 1, "maxProperties": 1,
            "propertyNames": {"enum": ["env", "file"]}, "additionalProperties": {"type": "string"},
        })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::MASK)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SEEN.with_borrow_mut(|seen| seen.iter_mut().for_each(|seen| seen.push(self.clone())));
        serializer.serialize_str(Self::MASK)
    }
}

thread_local! {
    /// Set while [`find_in`] runs.
    static SEEN: RefCell<Option<Vec<Secret>>> = const { RefCell::new(None) };
}

/// A value as JSON, masked, and every [`Secret`] anywhere in it.
pub fn find_in(value: &impl Serialize) -> (serde_json::Value, Vec<Secret>) {
    SEEN.set(Some(Vec::new()));
    (serde_json::to_value(value).unwrap_or_default(), SEEN.take().unwrap_or_default())
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

/// Sixteen hexadecimal digits that no earlier run has used and no host can guess.
pub(crate) fn nonce() -> String {
    hex::encode(random::<8>())
}
