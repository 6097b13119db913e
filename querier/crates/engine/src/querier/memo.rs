//! How a grouping query goes on from where an earlier run of it was.

use super::Querier;
use crate::aggregate::Groups;
use crate::notice::Notices;
use crate::operator::Group;
use crate::unseen::Unseen;

/// What a querier has made of some records. It is copied and never merged, so sums of floats and sketches stay as they
/// were to the last digit.
pub struct Memo {
    groups: Groups,
    notices: Notices,
    unseen: Unseen,
    matched: u64,
}

impl Memo {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.groups.bytes()
    }
}

impl Querier {
    pub(crate) fn groups(&self) -> Option<&Groups> {
        self.operators.first()?.groups()
    }

    pub(crate) fn memo(&self) -> Option<Memo> {
        let (groups, notices, unseen) = (self.groups()?.clone(), self.notices.clone(), self.unseen.clone());
        Some(Memo { groups, notices, unseen, matched: self.matched })
    }

    pub(crate) fn recall(&mut self, memo: &Memo) {
        if self.groups().is_some() {
            self.operators[0] = Box::new(Group(memo.groups.clone()));
            self.notices.repeat(&memo.notices);
            (self.unseen, self.matched, self.has_new_data) = (memo.unseen.clone(), memo.matched, memo.matched > 0);
            self.settle(Ok(()));
        }
    }
}
