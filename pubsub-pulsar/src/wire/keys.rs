//! Keys. Pulsar's are text, so one that is not UTF-8 travels as Base64, with a flag.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

/// The key as text, and whether that is Base64.
pub(crate) fn to_text(key: &[u8]) -> (Cow<'_, str>, bool) {
    match str::from_utf8(key) {
        Ok(text) => (text.into(), false),
        Err(_) => (BASE64_STANDARD.encode(key).into(), true),
    }
}

/// A key that is flagged as Base64 and is not stays as its text.
pub(super) fn from_text(text: String, is_base64: bool) -> Bytes {
    is_base64.then(|| BASE64_STANDARD.decode(&text).ok()).flatten().unwrap_or_else(|| text.into_bytes()).into()
}

/// The partition, of `count`, in which Java's producer puts `key`: by default it uses the text's `hashCode`.
pub(crate) fn partition_for_key(key: &[u8], count: u32) -> u32 {
    let hash = to_text(key).0.encode_utf16().fold(0u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    (hash & 0x7fff_ffff) % count
}
