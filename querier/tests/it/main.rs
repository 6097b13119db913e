//! The library and the program, as their users meet them.

#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
mod broker;
#[cfg(feature = "cli")]
mod cases;
#[cfg(feature = "cli")]
mod formats;
mod index;
mod library;
#[cfg(feature = "cli")]
mod manual;
#[cfg(feature = "cli")]
mod program;
#[cfg(feature = "cli")]
mod run;
