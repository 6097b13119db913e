//! The library and the program, as their users meet them.

#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
mod broker;
#[cfg(feature = "cli")]
mod cases;
#[cfg(feature = "cli")]
mod files;
#[cfg(feature = "cli")]
mod formats;
mod index;
mod library;
#[cfg(feature = "cli")]
mod manual;
#[cfg(feature = "sqlite")]
mod persistent;
#[cfg(feature = "cli")]
mod picture;
#[cfg(feature = "cli")]
mod program;
#[cfg(feature = "cli")]
mod pty;
#[cfg(feature = "cli")]
mod run;
#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
mod service;
#[cfg(feature = "cli")]
mod shell;
#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
mod stages;
#[cfg(feature = "cli")]
mod terminal;
#[cfg(feature = "cli")]
mod time;
mod time_library;
mod time_model;
#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
mod topics;
