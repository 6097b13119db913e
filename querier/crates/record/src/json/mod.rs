//! Reading JSON that the scanner has passed, and writing values as JSON.
//!
//! Lists and maps stay JSON text until something looks inside, and then only one level is opened.

mod read;
mod write;

pub(crate) use read::{code_unit, unescape};
pub use read::{elements, lookup, member, members, read, repair};
pub use write::{list, map, write, write_text};
