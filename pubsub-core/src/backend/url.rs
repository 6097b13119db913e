//! A backend's URL, and the secrets in it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// A URL taken apart: `scheme://[user:password@]location[?name=value&…]`.
///
/// A backend takes the options that it knows, and [`finish`](Self::finish) refuses the rest. The URL displays
/// without its credentials and options, so it is safe in a log or an error.
///
/// ```
/// use pubsub_core::backend::UrlOptions;
///
/// let mut url = UrlOptions::parse("acme://a:1,b:2?partitions=4&token=hunter2")?;
/// assert_eq!(url.location(), "a:1,b:2");
/// assert_eq!(url.take::<u32>("partitions")?, Some(4));
/// assert_eq!(url.take_secret("token")?.unwrap().expose(), "hunter2");
/// assert_eq!(url.to_string(), "acme://a:1,b:2");
/// url.finish()?;
/// # Ok::<(), pubsub_core::Error>(())
/// ```
#[derive(Clone)]
pub struct UrlOptions {
    scheme: String,
    credentials: Option<(String, Secret)>,
    location: String,
    options: Vec<(String, String)>,
    known: Vec<String>,
}

impl UrlOptions {
    /// Takes a URL apart, undoing percent-encoding. A `+` stays a `+`. An option given twice is an error.
    pub fn parse(url: &str) -> Result<Self> {
        let is_scheme = |text: &str| {
            !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
        };
        let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
            return Err(Error::invalid("a PubSub's URL starts with a scheme, as in memory:// or kafka://host:9092"));
        };
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        if query.contains('@') && ends_within_password(location) {
            return Err(Error::invalid("a '?' in a URL's password must be written %3F"));
        }
        let (credentials, location) = match location.rsplit_once('@') {
            // An `@` in a file's path is no sign of credentials.
            Some((before, after))
                if !before.contains('/') || before.split('/').next().is_some_and(|s| s.contains(':')) =>
            {
                let (user, password) = before.split_once(':').unwrap_or((before, ""));
                (Some((decode(user)?, Secret::new(decode(password)?))), after)
            }
            _ => (None, location),
        };
        let (scheme, location) = (scheme.to_ascii_lowercase(), decode(location)?);
        let mut url = Self { scheme, credentials, location, options: Vec::new(), known: Vec::new() };
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let name = decode(name)?;
            if url.options.iter().any(|(seen, _)| *seen == name) {
                return Err(Error::invalid(format!("option {name:?} is given twice in {url}")));
            }
            url.options.push((name, decode(value)?));
        }
        Ok(url)
    }

    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// What stands between the credentials and the options: hosts, a name or a path.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Takes the user and the password.
    pub fn take_credentials(&mut self) -> Option<(String, Secret)> {
        self.credentials.take()
    }

    /// Takes an option and parses it.
    pub fn take<T: FromStr<Err: fmt::Display>>(&mut self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.take_text(name) else { return Ok(None) };
        let refuse = |error| Error::invalid(format!("option {name:?} of {self} cannot be {value:?}: {error}"));
        value.parse().map(Some).map_err(refuse)
    }

    /// Takes a duration, such as `500ms`, `8s` or `2m`.
    pub fn take_duration(&mut self, name: &str) -> Result<Option<Duration>> {
        Ok(self.take::<humantime::Duration>(name)?.map(Into::into))
    }

    /// Takes a number of bytes, such as `4096`, `1MB` or `8MiB`.
    pub fn take_size(&mut self, name: &str) -> Result<Option<usize>> {
        Ok(self.take::<ByteSize>(name)?.map(|size| size.as_u64().try_into().unwrap_or(usize::MAX)))
    }

    /// Takes a secret, given as `NAME=value`, `NAME_env=VARIABLE` or `NAME_file=PATH`.
    pub fn take_secret(&mut self, name: &str) -> Result<Option<Secret>> {
        let given =
            (self.take_text(name), self.take_text(&format!("{name}_env")), self.take_text(&format!("{name}_file")));
        let value = match given {
            (None, None, None) => return Ok(None),
            (Some(value), None, None) => value,
            (None, Some(variable), None) => std::env::var(&variable).map_err(|_| {
                Error::invalid(format!("{name}_env of {self} names {variable:?}, which is not set to any text"))
            })?,
            (None, None, Some(path)) => std::fs::read_to_string(&path)
                .map_err(|error| {
                    Error::invalid(format!("cannot read {name}_file {path:?} of {self}")).with_source(error)
                })?
                .trim_end_matches(['\r', '\n'])
                .to_owned(),
            _ => return Err(Error::invalid(format!("give {self} only one of {name}, {name}_env and {name}_file"))),
        };
        Ok(Some(Secret::new(value)))
    }

    /// Takes every option whose name passes `wanted`, for settings that go on to a broker's client.
    /// Any of them may be a secret.
    pub fn take_matching(&mut self, wanted: impl Fn(&str) -> bool) -> Vec<(String, Secret)> {
        self.options.extract_if(.., |(name, _)| wanted(name)).map(|(name, value)| (name, Secret::new(value))).collect()
    }

    /// Refuses any option or credentials that were not taken.
    pub fn finish(self) -> Result<()> {
        if self.credentials.is_some() {
            return Err(Error::invalid(format!("{self} takes no user or password before its '@'")));
        }
        let Some((name, _)) = self.options.first() else { return Ok(()) };
        let known = if self.known.is_empty() { "none".to_owned() } else { self.known.join(", ") };
        Err(Error::invalid(format!("{self} has no option {name:?}; its options are: {known}")))
    }

    fn take_text(&mut self, name: &str) -> Option<String> {
        self.known.push(name.to_owned());
        let index = self.options.iter().position(|(given, _)| given == name)?;
        Some(self.options.remove(index).1)
    }
}

/// Whether what stands before the first `?` is a user and the start of a password, as against hosts and ports.
fn ends_within_password(location: &str) -> bool {
    let authority = location.split('/').next().unwrap_or_default();
    let is_port = |text: &str| text.ends_with(']') || text.bytes().all(|byte| byte.is_ascii_digit());
    !location.contains('@')
        && authority.rsplit(',').next().and_then(|host| host.rsplit_once(':')).is_some_and(|(_, port)| !is_port(port))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| Error::invalid("the URL's percent-encoding does not spell UTF-8"))
}

impl fmt::Display for UrlOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.location)
    }
}

impl fmt::Debug for UrlOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that never shows in `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Hides `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text, to hand to a broker's client.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}
