//! The `querier` program.

/// It replaces C's `malloc` too: librdkafka allocates each message on one thread and frees it on another, which glibc
/// makes slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // This many KiB go back to the system at once, as does the table that a growing one leaves behind. Kafka's fetches
    // are smaller, and are reused. A lower `remap_threshold` would help too, but leaks a page at each remapping.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, 6 << 10);
    querier::main(pubsub_connect::Registry::new())
}
