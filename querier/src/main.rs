//! The `querier` program.

/// It replaces C's `malloc` too: librdkafka allocates each message on one thread and frees it on another, which glibc
/// makes slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // A buffer of this many KiB grows in place. Each copy that it left behind would hold whole huge pages for seconds.
    mimalloc::option_set(mimalloc::sys::mi_option_remap_threshold, 256);
    querier::main(pubsub_connect::Registry::new())
}
