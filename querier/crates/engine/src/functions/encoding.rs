//! A text's bytes in other spellings, and their digests.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use md5::Md5;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use querier_record::{Number, Value};
use sha2::{Digest, Sha256};

use super::{About, Args, Function};
use crate::notice::{Fault, Outcome};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("URL_ENCODE", "text", "The text with all but letters, digits and `-._~` written as `%XX`.")
            .aliases(&["URL_ENCODE_PARAM"])
            .example("URL_ENCODE('a b/c')", r#""a%20b%2Fc""#)
            .body(|args| {
                let text = args.text(0)?;
                args.make_text(text.len() * 3, || utf8_percent_encode(text, RESERVED).to_string())
            }),
        About::new("URL_DECODE", "text", "The text with each `%XX` read. A `+` stays.")
            .example("URL_DECODE('a%20b')", r#""a b""#)
            .body(|args| give_bytes(args, percent_decode_str(args.text(0)?).collect())),
        About::new("TO_BASE64", "text", "The text's bytes in Base64.")
            .aliases(&["BASE64"])
            .example("TO_BASE64('hi')", r#""aGk=""#)
            .body(|args| args.give_text(&STANDARD.encode(args.text(0)?))),
        About::new("FROM_BASE64", "text", "The text that Base64 stands for, in either alphabet, padded or not.")
            .example("FROM_BASE64('aGk=')", r#""hi""#)
            .body(|args| {
                let standard = args.text(0)?.trim_end_matches('=').replace('-', "+").replace('_', "/");
                give_bytes(args, STANDARD_NO_PAD.decode(standard).map_err(|_| Fault::Expected("Base64", args.any(0)))?)
            }),
        About::new("HEX", "value", "An integer, or a text's bytes, in hexadecimal.")
            .aliases(&["TO_HEX"])
            .example("HEX(255)", r#""FF""#)
            .body(|args| match (args.any(0), args.any(0).number().and_then(Number::to_exact_integer)) {
                (Value::Text(text), _) => args.make_text(text.len() * 2, || hex(text.as_bytes()).to_ascii_uppercase()),
                (_, Some(wide @ 0..)) => args.give_text(&format!("{wide:X}")),
                _ => args.give_text(&format!("{:X}", args.integer(0)?)),
            }),
        About::new("MD5", "text", "The MD5 digest of the text's bytes, in hexadecimal.")
            .example("LEFT(MD5('abc'), 8)", r#""90015098""#)
            .body(|args| args.give_text(&hex(&Md5::digest(args.text(0)?)))),
        About::new("SHA256", "text", "The SHA-256 digest of the text's bytes, in hexadecimal.")
            .example("LEFT(SHA256('abc'), 8)", r#""ba7816bf""#)
            .body(|args| args.give_text(&hex(&Sha256::digest(args.text(0)?)))),
    ]
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn give_bytes<'a>(args: Args<'_, 'a>, bytes: Vec<u8>) -> Outcome<'a> {
    args.give_text(&String::from_utf8(bytes).map_err(|_| Fault::Expected("an encoding of UTF-8 text", args.any(0)))?)
}
