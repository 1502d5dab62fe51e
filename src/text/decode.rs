//! Bytes into text.

/// UTF-8, or UTF-16 with a byte order mark. The error has U+FFFD for the bytes that are neither.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed { Err(text.into_owned()) } else { Ok(text.into_owned()) }
}
