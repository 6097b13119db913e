//! What the checker needs to know about functions.

use std::ops::RangeInclusive;

/// The functions that a query may call.
pub trait Catalog {
    /// The function with this name or alias, which is given in upper case.
    fn function(&self, name: &str) -> Option<Signature<'_>>;

    /// Every name and alias, for suggestions.
    fn names(&self) -> Vec<&str>;
}

/// How a function is called.
#[derive(Clone, Debug)]
pub struct Signature<'a> {
    /// Its own name.
    pub name: &'a str,
    /// Its arguments as the help shows them: `text, start[, length]`.
    pub arguments: &'a str,
    /// How many it takes.
    pub arity: RangeInclusive<usize>,
    /// Whether it is an aggregate.
    pub aggregate: bool,
}
