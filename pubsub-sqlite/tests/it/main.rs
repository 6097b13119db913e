//! The SQLite PubSub, on real files and in real processes.

#[cfg(unix)]
mod child;
mod format;
mod groups;
mod opening;
#[cfg(unix)]
mod processes;
mod retention;
mod support;
