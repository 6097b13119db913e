//! Scalar functions that a program registers.

use std::sync::Arc;

use querier_record::{Spelling, Value, json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{About, Args, Function, kernel};
use crate::error::{Error, Result};
use crate::notice::{Fault, Outcome};

type Body = dyn Fn(&str) -> Result<String, String> + Send + Sync;

/// A function of your own for queries to call; see [`Settings::function`](crate::Settings::function).
#[derive(Clone)]
pub struct ScalarFunction {
    name: &'static str,
    arguments: &'static str,
    help: &'static str,
    body: Arc<Body>,
}

impl ScalarFunction {
    /// A function with a name in upper case, the names of its arguments (`"lat, lon"`), and a line of help.
    ///
    /// The body takes the arguments as a tuple, or any type that serde reads from a list, and must give the same
    /// result for the same arguments: it may be called once for several queries. Where the arguments do not fit
    /// the type, or the body gives an error, the result is null, with a notice unless an argument was null.
    pub fn new<A, R>(
        name: &'static str,
        arguments: &'static str,
        help: &'static str,
        body: impl Fn(A) -> Result<R, String> + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Serialize,
    {
        let on_json = move |list: &str| {
            let result = body(serde_json::from_str(list).map_err(|error| error.to_string())?)?;
            serde_json::to_string(&result).map_err(|error| error.to_string())
        };
        Self { name, arguments, help, body: Arc::new(on_json) }
    }

    pub(super) fn into_entry(self) -> Result<Function> {
        let Self { name, arguments, help, body } = self;
        let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        if !name.starts_with(|c: char| c.is_ascii_uppercase())
            || !name.chars().all(is_part)
            || querier_sql::RESERVED.contains(&name)
        {
            return Err(Error::Setting(format!(
                "{name:?} cannot name a function: write capital letters, digits and `_`, and no reserved word"
            )));
        }
        Ok(About::new(name, arguments, help).bind(move |_| {
            let body = Arc::clone(&body);
            Ok(kernel(move |columns, call| call.each(columns, |args| apply(&*body, args))))
        }))
    }
}

fn apply<'a>(body: &Body, args: Args<'_, 'a>) -> Outcome<'a> {
    match body(args.give_list(args.all())?.borrowed().unwrap_or_default()) {
        Ok(result) => Ok(json::read(args.scope.keep(&json::repair(&result))?, Spelling::Parsed, args.arena())),
        Err(_) if args.all().any(Value::is_null) => Err(Fault::Null),
        Err(reason) => Err(Fault::other(reason)),
    }
}

impl std::fmt::Debug for ScalarFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}({})", self.name, self.arguments)
    }
}
