//! The table of scalar functions. A function is one entry: its name, arguments, help and body.

mod arithmetic;
mod call;
mod cast;
mod custom;
mod encoding;
mod general;
mod json;
mod like;
mod list;
mod map;
mod math;
mod operators;
mod prepared;
mod printf;
mod regex;
mod search;
mod text;
mod time;
mod url;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use querier_record::{Spelling, Value};
use querier_sql::{Catalog, Signature};

pub(crate) use arithmetic::arithmetic;
pub(crate) use call::{Args, Call, Kernel, kernel};
pub(crate) use cast::{as_text, cast};
pub use custom::ScalarFunction;
pub(crate) use like::longest_literal;
pub(crate) use operators::{membership, negation, quantified};
pub(crate) use time::EPOCH_OF_DIFFERENCE;

use crate::aggregate;
use crate::error::{Error, Result};
use crate::notice::Outcome;

/// The functions that a query may call by name.
static BUILT_IN: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let families = [
        ("encoding", encoding::all()),
        ("general", general::all()),
        ("JSON", json::all()),
        ("list", list::all()),
        ("map", map::all()),
        ("math", math::all()),
        ("pattern", regex::all()),
        ("text", printf::all()),
        ("text", search::all()),
        ("text", text::all()),
        ("time", time::all()),
        ("URL", url::all()),
    ];
    let in_family = |family, function: Function| Function { about: About { family, ..function.about }, ..function };
    families.into_iter().flat_map(|(family, all)| all.into_iter().map(move |one| in_family(family, one))).collect()
});

/// What is called as a function is, but evaluates only the arguments that it needs. The parser knows these itself.
static CHOICES: LazyLock<[About; 2]> = LazyLock::new(|| {
    [
        About::new("COALESCE", "value, …", "The first value that is not null.")
            .aliases(&["IFNULL"])
            .example("COALESCE(NULL, 'none')", r#""none""#),
        About::new("IF", "condition, then, else", "`then` if the condition is true; `else` if it is false or null.")
            .example("IF(2 > 1, 'yes', 'no')", r#""yes""#),
    ]
});

/// The functions that the parser writes for operators.
static OPERATORS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    [operators::all(), like::all(), regex::operators(), time::operators()].into_iter().flatten().collect()
});

/// What the help says of a function or an aggregate.
#[derive(Clone, Debug)]
pub(crate) struct About {
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    family: &'static str,
    /// As in `text, start[, length]`: brackets hold what may be left out, and `…` stands for any number more.
    pub(crate) arguments: &'static str,
    pub(crate) help: &'static str,
    /// An expression, and its value as JSON.
    pub(crate) example: [&'static str; 2],
}

impl About {
    pub(crate) fn new(name: &'static str, arguments: &'static str, help: &'static str) -> Self {
        Self { name, aliases: &[], family: "general", arguments, help, example: [""; 2] }
    }

    pub(crate) fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub(crate) fn example(self, expression: &'static str, value: &'static str) -> Self {
        Self { example: [expression, value], ..self }
    }

    /// A function whose body takes one row's arguments. It is compiled into a loop over the columns.
    pub(crate) fn body(
        self,
        body: impl for<'a> Fn(Args<'_, 'a>) -> Outcome<'a> + Copy + Send + Sync + 'static,
    ) -> Function {
        self.bind(move |_| Ok(kernel(move |columns, call| call.each(columns, body))))
    }

    /// A function whose kernel is made when the query is, from those of its arguments that are constants.
    pub(crate) fn bind(
        self,
        bind: impl Fn(&[Option<Value<'_>>]) -> Result<Kernel, Refusal> + Send + Sync + 'static,
    ) -> Function {
        Function { about: self, bind: Box::new(bind), volatile: false, passes_through: false }
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }

    fn signature(&self, aggregate: bool) -> Signature<'static> {
        Signature { name: self.name, arguments: self.arguments, arity: arity(self.arguments), aggregate }
    }

    fn describe(&self, aggregate: bool) -> FunctionHelp {
        FunctionHelp {
            name: self.name.into(),
            aliases: self.aliases.iter().map(|&alias| alias.into()).collect(),
            arguments: self.arguments.into(),
            family: if aggregate { "aggregate" } else { self.family }.into(),
            aggregate,
            help: self.help.into(),
            example: self.example[0].into(),
            result: self.example[1].into(),
        }
    }
}

fn arity(arguments: &str) -> RangeInclusive<usize> {
    let count = |list: &str| list.split(',').filter(|name| name.contains(char::is_alphabetic)).count();
    let required = count(arguments.split('[').next().unwrap_or_default());
    required..=if arguments.contains('…') { usize::MAX } else { count(arguments) }
}

type Bind = dyn Fn(&[Option<Value<'_>>]) -> Result<Kernel, Refusal> + Send + Sync;

/// One entry of the table.
pub(crate) struct Function {
    pub(crate) about: About,
    pub(crate) bind: Box<Bind>,
    pub(crate) volatile: bool,
    passes_through: bool,
}

impl Function {
    /// Marks a function that may give another result for the same arguments.
    pub(crate) fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }

    /// Marks a function whose result is, or holds, its arguments, so that numbers keep their digits.
    pub(crate) fn passes_through(self) -> Self {
        Self { passes_through: true, ..self }
    }

    /// How the arguments are read, given how the result is.
    pub(crate) fn spelling(&self, of_result: Spelling) -> Spelling {
        if self.passes_through { of_result } else { Spelling::Parsed }
    }
}

/// Why a constant argument cannot be right.
#[derive(Debug)]
pub(crate) struct Refusal {
    /// Which argument, from 0.
    pub(crate) argument: usize,
    pub(crate) message: String,
    pub(crate) help: Option<String>,
}

impl Refusal {
    pub(crate) fn new(argument: usize, message: impl Into<String>) -> Self {
        Self { argument, message: message.into(), help: None }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// A function or an aggregate, as `SHOW FUNCTIONS` and the manual list it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionHelp {
    /// Its name.
    pub name: String,
    /// Other names for it.
    pub aliases: Vec<String>,
    /// Its arguments: `text, start[, length]`.
    pub arguments: String,
    /// What it works on, as the manual groups them: `text`, `time`, `aggregate`, and so on.
    pub family: String,
    /// Whether it is an aggregate.
    pub aggregate: bool,
    /// What it gives.
    pub help: String,
    /// A call of it, or nothing.
    pub example: String,
    /// That call's value, as JSON.
    pub result: String,
}

/// The built-in functions, and those that a program has registered.
#[derive(Clone, Default)]
pub(crate) struct Functions {
    registered: BTreeMap<&'static str, Arc<Function>>,
}

impl Functions {
    pub(crate) fn register(&mut self, function: ScalarFunction) -> Result<()> {
        let function = function.into_entry()?;
        let name = function.about.name;
        if self.function(name).is_some() {
            return Err(Error::Setting(format!("there is a function named {name} already")));
        }
        self.registered.insert(name, Arc::new(function));
        Ok(())
    }

    /// A function or an operator, by its own name.
    pub(crate) fn get(&self, name: &str) -> Option<&Function> {
        OPERATORS.iter().chain(self.callable()).find(|function| function.about.name == name)
    }

    pub(crate) fn help(&self) -> Vec<FunctionHelp> {
        let mut all: Vec<_> = self.abouts().map(|(about, aggregate)| about.describe(aggregate)).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    fn callable(&self) -> impl Iterator<Item = &Function> {
        BUILT_IN.iter().chain(self.registered.values().map(Arc::as_ref))
    }

    /// Each function and aggregate, and whether it is an aggregate.
    fn abouts(&self) -> impl Iterator<Item = (&About, bool)> {
        let aggregates = aggregate::table().iter().map(|entry| (&entry.about, true));
        let scalars = CHOICES.iter().chain(self.callable().map(|function| &function.about));
        aggregates.chain(scalars.map(|about| (about, false)))
    }
}

impl Catalog for Functions {
    fn function(&self, name: &str) -> Option<Signature<'_>> {
        self.abouts().find(|(about, _)| about.is_called(name)).map(|(about, aggregate)| about.signature(aggregate))
    }

    fn names(&self) -> Vec<&str> {
        self.abouts().flat_map(|(about, _)| [about.name].into_iter().chain(about.aliases.iter().copied())).collect()
    }
}

impl std::fmt::Debug for Functions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.registered.keys()).finish()
    }
}
