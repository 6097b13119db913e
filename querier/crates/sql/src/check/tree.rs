//! Small operations on checked expressions.

use std::mem;

use crate::{Expr, Literal, Op, Pseudo, Span};

impl Expr {
    pub(super) fn leaf(op: Op, span: Span) -> Self {
        Self { op, args: Vec::new(), span }
    }

    /// What is under these keys of this value.
    pub(super) fn under(mut self, keys: impl IntoIterator<Item = String>, span: Span) -> Self {
        self.span = span;
        if let Op::Field { path, .. } = &mut self.op {
            path.extend(keys);
            return self;
        }
        keys.into_iter().fold(self, |container, key| {
            let key = Self::leaf(Op::Literal(Literal::Text(key)), span);
            Self { op: Op::Call("[]".to_owned()), args: vec![container, key], span }
        })
    }

    /// The first part whose operation passes the test.
    pub(super) fn find(&self, test: fn(&Op) -> bool) -> Option<&Self> {
        if test(&self.op) { Some(self) } else { self.args.iter().find_map(|arg| arg.find(test)) }
    }

    pub(super) fn aggregates(&self) -> bool {
        self.find(|op| matches!(op, Op::Aggregate(_) | Op::Generated(_))).is_some()
    }

    pub(super) fn height(&self) -> usize {
        match &self.op {
            Op::Field { path, .. } => path.len(),
            _ => 1 + self.args.iter().map(Self::height).max().unwrap_or(0),
        }
    }

    /// Looks no deeper than `height`, and counts a path as one level.
    pub(super) fn is_higher_than(&self, height: usize) -> bool {
        height == 0 || self.args.iter().any(|arg| arg.is_higher_than(height - 1))
    }

    /// Merges each `AND` into the `AND` above it, and likewise `OR`. This comes last, since a group's key may be one.
    pub(super) fn flatten(&mut self) {
        self.args.iter_mut().for_each(Self::flatten);
        if matches!(self.op, Op::And | Op::Or) {
            for arg in mem::take(&mut self.args) {
                if arg.op == self.op { self.args.extend(arg.args) } else { self.args.push(arg) }
            }
        }
    }
}

impl Op {
    pub(super) fn is_window_bound(&self) -> bool {
        matches!(self, Self::Pseudo(Pseudo::WindowStart | Pseudo::WindowEnd, _))
    }

    /// Whether it reads something that differs from record to record.
    pub(super) fn reads_record(&self) -> bool {
        matches!(self, Self::Field { .. } | Self::Pseudo(..) | Self::Inner(_) | Self::Element(_))
            && !self.is_window_bound()
    }
}
