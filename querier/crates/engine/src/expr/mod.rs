//! Expressions, which run a column at a time.

pub(crate) mod compare;
mod eval;
mod frame;
mod layout;
pub(crate) mod set;

use std::hash::Hash;
use std::sync::Arc;

use querier_record::{OwnedValue, Path, Spelling, Value};
use querier_sql::{Comparison, Pseudo, Span};
use xxhash_rust::xxh3::Xxh3Default;

pub(crate) use eval::truth;
pub use frame::Origin;
pub(crate) use frame::{Frame, Scanned, Scope, Selection, Shared};
pub(crate) use layout::Layout;
use set::Set;

use crate::functions::Kernel;

/// An expression that is ready to run.
#[derive(Clone)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    pub(crate) args: Vec<Expr>,
    pub(crate) span: Span,
    /// The same in every query that has this expression. `None` if it reads anything but the record.
    pub(crate) identity: Option<Identity>,
}

/// A hash of an expression, wide enough to stand for it.
pub(crate) type Identity = u128;

#[derive(Clone)]
pub(crate) enum Kind {
    Constant(OwnedValue),
    Field(Path, Spelling),
    Pseudo(Pseudo),
    /// The row of the record in its block.
    Record,
    /// A column of the frame.
    Variable(usize),
    /// A path in the map that the argument gives.
    Lookup(Path, Spelling),
    And,
    Or,
    /// The operand if there is one, each `WHEN` and its `THEN`, and the `ELSE`.
    Case {
        operand: bool,
    },
    Coalesce,
    Compare(Comparison),
    /// Whether the argument is one of some constants.
    In(Arc<Set>),
    /// A result row, as a map.
    Row(Arc<Layout>),
    /// A function or an operator. A volatile one may give another result for the same arguments.
    Call {
        name: Arc<str>,
        kernel: Kernel,
        volatile: bool,
    },
}

impl Expr {
    pub(crate) fn new(kind: Kind, args: Vec<Self>, span: Span) -> Self {
        Self { identity: identify(&kind, &args), kind, args, span }
    }

    pub(crate) fn variable(index: usize) -> Self {
        Self::new(Kind::Variable(index), Vec::new(), Span::default())
    }

    pub(crate) fn constant(value: Value<'_>, span: Span) -> Self {
        Self::new(Kind::Constant(value.into()), Vec::new(), span)
    }

    #[inline]
    pub(crate) fn as_constant(&self) -> Option<Value<'_>> {
        match &self.kind {
            Kind::Constant(value) => Some(value.get()),
            _ => None,
        }
    }

    /// Moves each largest part that does not read the window's bounds to the columns, and leaves its variable.
    pub(crate) fn hoist(&mut self, columns: &mut Vec<Self>) {
        let mut reads_bounds = false;
        self.visit(&mut |part| {
            reads_bounds |= matches!(part.kind, Kind::Pseudo(Pseudo::WindowStart | Pseudo::WindowEnd))
        });
        if reads_bounds {
            self.args.iter_mut().for_each(|arg| arg.hoist(columns));
        } else if self.as_constant().is_none() {
            columns.push(std::mem::replace(self, Self { span: self.span, ..Self::variable(columns.len()) }));
        }
    }

    /// Calls the function with this expression and each one inside it.
    pub(crate) fn visit<'e>(&'e self, function: &mut impl FnMut(&'e Self)) {
        function(self);
        self.args.iter().for_each(|arg| arg.visit(function));
    }
}

fn identify(kind: &Kind, args: &[Expr]) -> Option<Identity> {
    let state = &mut Xxh3Default::new();
    std::mem::discriminant(kind).hash(state);
    let value = |value: Value<'_>, state: &mut Xxh3Default| (value.kind() as u8, value.to_string()).hash(state);
    match kind {
        Kind::Variable(_) | Kind::Record | Kind::Call { volatile: true, .. } => return None,
        Kind::Pseudo(Pseudo::WindowStart | Pseudo::WindowEnd) => return None,
        Kind::Constant(constant) => value(constant.get(), state),
        Kind::Field(path, spelling) | Kind::Lookup(path, spelling) => (path.keys(), spelling).hash(state),
        Kind::Pseudo(pseudo) => pseudo.hash(state),
        Kind::And | Kind::Or | Kind::Coalesce => {}
        Kind::Case { operand } => operand.hash(state),
        Kind::Compare(comparison) => comparison.hash(state),
        Kind::In(set) => set.values().for_each(|member| value(member, state)),
        Kind::Row(layout) => layout.hash(state),
        Kind::Call { name, .. } => name.hash(state),
    }
    for arg in args {
        arg.identity?.hash(state);
    }
    Some(state.digest128())
}
