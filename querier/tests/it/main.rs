//! The library and the program, as their users meet them.

#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
mod broker;
