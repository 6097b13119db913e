//! The parts of a URL.

use querier_record::Value;

use super::{About, Args, Function};
use crate::notice::{Fault, Outcome};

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
    ]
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
