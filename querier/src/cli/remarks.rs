//! What clips say about themselves, as messages.

use std::collections::HashSet;

use crate::{Clip, Signal};

pub(super) struct Remarks {
    several: bool,
    /// The estimates that the user has been told of.
    estimates: HashSet<String>,
    /// The queries whose answers the user has been told are partial.
    partial: HashSet<String>,
    pub(super) failed: bool,
}

impl Remarks {
    pub(super) fn new(several: bool) -> Self {
        Self { several, estimates: HashSet::new(), partial: HashSet::new(), failed: false }
    }

    /// What to tell the user of a clip: a level and a text each.
    pub(super) fn on(&mut self, clip: &Clip) -> Vec<(&'static str, String)> {
        self.failed |= clip.signal == Some(Signal::Fail) || !clip.meta.errors.is_empty();
        let about = |text: &str| if self.several { format!("{}: {text}", clip.id) } else { text.to_owned() };
        let mut said: Vec<_> = clip.meta.notices.iter().map(|notice| ("notice", about(notice))).collect();
        for bound in clip.meta.bounds.iter().filter(|bound| self.estimates.insert(about(&bound.of))) {
            let relative = bound.relative_error.map(|error| format!(", within {}%", (error * 1e4).ceil() / 100.0));
            let absolute = bound.count_error.map(|error| format!(", counts within {}", error.ceil()));
            let bounds: String = relative.into_iter().chain(absolute).collect();
            said.push(("notice", about(&format!("`{}` is estimated{bounds} ({})", bound.of, bound.sketch))));
        }
        if clip.meta.partial && clip.meta.errors.is_empty() && self.partial.insert(clip.id.clone()) {
            said.push(("warning", about("the answer is partial: records that should have counted are missing")));
        }
        said.extend(clip.meta.errors.iter().map(|error| ("error", about(error))));
        said
    }
}
