//! The parts of a URL, and text in other spellings.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use querier_record::Value;

use super::{About, Args, Function};
use crate::notice::{Fault, Outcome};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn all() -> Vec<Function> {
    let part = |name, aliases, help| About::new(name, "url", help).aliases(aliases);
    vec![
        part("URL_SCHEME", &["URL_EXTRACT_PROTOCOL"], "The URL's scheme, in lower case; null if it has none.")
            .example("URL_SCHEME('https://example.com/')", r#""https""#)
            .body(|args| args.give_text(&Parts::of(args)?.scheme.ok_or(Fault::Null)?.to_ascii_lowercase())),
        part("URL_HOST", &["URL_EXTRACT_HOST"], "The URL's host, in lower case; null if it has no `//`.")
            .example("URL_HOST('https://me@Example.com:8443/a')", r#""example.com""#)
            .body(|args| args.give_text(&Parts::of(args)?.host.ok_or(Fault::Null)?.to_lowercase())),
        part("URL_PORT", &["URL_EXTRACT_PORT"], "The port that the URL states; null if it states none.")
            .example("URL_PORT('https://example.com:8443/a')", "8443")
            .body(|args| {
                let port: u16 = (Parts::of(args)?.port.ok_or(Fault::Null)?.parse())
                    .map_err(|_| Fault::Expected("a URL whose port is a number", args.any(0)))?;
                Ok(Value::Int(port.into()))
            }),
        part("URL_PATH", &["URL_EXTRACT_PATH"], "The path of a URL or of a request's target, as it is written.")
            .example("URL_PATH('/search?q=a')", r#""/search""#)
            .body(|args| Ok(Value::Text(Parts::of(args)?.path))),
        part("URL_QUERY", &["URL_EXTRACT_QUERY"], "What follows the `?`, as it is written; null if there is none.")
            .example("URL_QUERY('/search?q=a#top')", r#""q=a""#)
            .body(|args| Parts::of(args)?.query.map(Value::Text).ok_or(Fault::Null)),
        part("URL_FRAGMENT", &["URL_EXTRACT_FRAGMENT"], "What follows the `#`; null if there is none.")
            .example("URL_FRAGMENT('/search?q=a#top')", r#""top""#)
            .body(|args| Parts::of(args)?.fragment.map(Value::Text).ok_or(Fault::Null)),
        About::new("URL_PARAMETER", "url, name", "The first value of a parameter of the query, decoded; else null.")
            .aliases(&["URL_EXTRACT_PARAMETER", "URL_PARAM"])
            .example("URL_PARAMETER('/search?q=red+b%C3%A5t', 'q')", r#""red båt""#)
            .body(|args| {
                let (query, name) = (Parts::of(args)?.query.unwrap_or_default(), args.text(1)?);
                let found = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name);
                args.give_text(&found.ok_or(Fault::Null)?.1)
            }),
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
            .body(|args| match args.any(0) {
                Value::Text(text) => args.make_text(text.len() * 2, || {
                    text.bytes().fold(String::new(), |mut hex, byte| {
                        _ = write!(hex, "{byte:02X}");
                        hex
                    })
                }),
                value => match value.number().and_then(|number| number.to_exact_integer()) {
                    Some(wide @ 0..) => args.give_text(&format!("{wide:X}")),
                    _ => args.give_text(&format!("{:X}", args.integer(0)?)),
                },
            }),
    ]
}

fn give_bytes<'a>(args: Args<'_, 'a>, bytes: Vec<u8>) -> Outcome<'a> {
    args.give_text(&String::from_utf8(bytes).map_err(|_| Fault::Expected("an encoding of UTF-8 text", args.any(0)))?)
}

/// A URL, or a reference such as `/a?b`, cut as RFC 3986 cuts it. A browser's parser would rewrite the parts, and
/// a log is searched for what was sent: `/a/../b` must stay that.
struct Parts<'a> {
    scheme: Option<&'a str>,
    host: Option<&'a str>,
    port: Option<&'a str>,
    path: &'a str,
    query: Option<&'a str>,
    fragment: Option<&'a str>,
}

impl<'a> Parts<'a> {
    fn of(args: Args<'_, 'a>) -> Outcome<'a, Self> {
        let cut = |text: &'a str, at| text.split_once(at).map_or((text, None), |(before, after)| (before, Some(after)));
        let (rest, fragment) = cut(args.text(0)?, '#');
        let (rest, query) = cut(rest, '?');
        let (scheme, rest) = match cut(rest, ':') {
            (scheme, Some(rest)) if is_scheme(scheme) => (Some(scheme), rest),
            _ => (None, rest),
        };
        let Some(rest) = rest.strip_prefix("//") else {
            return Ok(Self { scheme, host: None, port: None, path: rest, query, fragment });
        };
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let address = authority.rsplit('@').next().unwrap_or_default();
        // The colons of an IPv6 address are inside its brackets.
        let (host, port) = address.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((address, ""));
        Ok(Self { scheme, host: Some(host), port: Some(port).filter(|port| !port.is_empty()), path, query, fragment })
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}
