//! The `querier` program.

fn main() -> std::process::ExitCode {
    querier::main(pubsub_connect::Registry::new())
}
