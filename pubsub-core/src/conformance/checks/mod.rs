//! The checks, by area. Each area lists its promises first, and then the test of each.

mod back_pressure;
mod contents;
mod contexts;
mod delivery;
mod faults;
mod groups;
mod holds;
mod lifecycle;
mod ordering;
mod services;
mod settling;
mod starting;

use std::time::Duration;

use super::Check;

pub(super) const AREAS: &[&[Check]] = &[
    delivery::CHECKS,
    settling::CHECKS,
    ordering::CHECKS,
    groups::CHECKS,
    starting::CHECKS,
    holds::CHECKS,
    lifecycle::CHECKS,
    back_pressure::CHECKS,
    contents::CHECKS,
    contexts::CHECKS,
    services::CHECKS,
    faults::CHECKS,
];

/// A delay that no check outlasts.
const FOR_EVER: Duration = Duration::from_secs(24 * 3600);

/// What every area uses.
mod prelude {
    pub(super) use crate::conformance::check::{Check, Step, Stop, broken, check, ensure};
    pub(super) use crate::conformance::evidence::*;
    pub(super) use crate::conformance::lab::Lab;
    pub(super) use crate::conformance::team::Team;
    pub(super) use crate::{Capability, ErrorKind, PubSubMessage};
}
