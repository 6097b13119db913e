//! Transparent huge pages, which the allocator asks for.

/// For a process that may run for ever. Memory that comes and goes leaves them mostly empty, and doubles its size.
pub(super) fn turn_off() {
    // A kernel that refuses only costs that memory.
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}
