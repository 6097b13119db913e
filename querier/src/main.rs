//! The `querier` program.

/// It replaces C's `malloc` too: librdkafka allocates each message on one thread and frees it on another, which glibc
/// makes slow. It is built without huge pages, which would add 15 to 25 MB to every run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    querier::main(pubsub_connect::Registry::new())
}
