//! The programs that run on PubSubs of their own.

#[cfg(feature = "redis")]
#[path = "../redis_server/mod.rs"]
mod redis_server;

use tokio::process::Command;

async fn check_tour(program: &mut Command) {
    let output = program.output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(String::from_utf8_lossy(&output.stdout), "order 7, attempt 1\norder 7, attempt 2\ncounted [0, 1, 2]\n");
}

#[tokio::test]
async fn topics_and_services_run_on_a_log() {
    check_tour(&mut Command::new(env!("CARGO_BIN_EXE_custom_log"))).await;
}

#[cfg(feature = "redis")]
#[tokio::test]
async fn topics_and_services_run_on_redis() {
    let server = redis_server::RedisServer::start().await.unwrap();
    check_tour(Command::new(env!("CARGO_BIN_EXE_custom_redis")).arg(server.url())).await;
}
