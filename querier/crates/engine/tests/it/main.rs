//! The engine as a host sees it.
