//! The real broker of `scripts/brokers`. `BROKER_PORT` picks the instance, as it does there.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pubsub_core::backend::unique_id;
use serde_json::Value;

/// The plain port, which TLS, the admin API and that over TLS follow.
pub(crate) fn port() -> u16 {
    std::env::var("BROKER_PORT").map_or(16650, |port| port.parse().expect("BROKER_PORT is a port"))
}

pub(crate) fn root() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// Makes a namespace. `policies` are fields of a JSON object, each followed by a comma.
///
/// A broker loads all of a namespace's topics when one is asked for, so with one each, tests are quick after a restart.
pub(crate) async fn new_namespace(policies: &str) -> Result<String> {
    require();
    let namespace = format!("public/test-{}", unique_id());
    admin("PUT", &format!("namespaces/{namespace}"), &format!(r#"{{ {policies} "bundles": {{"numBundles": 1}} }}"#))
        .await?;
    Ok(namespace)
}

/// The command that has `scripts/brokers` act on the Pulsar at `port`.
pub(crate) fn script(action: &str, port: u16) -> Command {
    let mut script = Command::new(root().join("scripts/brokers"));
    script.args([action, "pulsar"]).env("BROKER_PORT", port.to_string());
    script
}

/// Panics, saying what to do, if the broker is not running.
pub(crate) fn require() {
    let is_running = std::net::TcpStream::connect(("127.0.0.1", port())).is_ok();
    assert!(is_running, "there is no Pulsar on 127.0.0.1:{}: run scripts/brokers start", port());
}

/// The options that have topics created with this many partitions.
pub(crate) fn partitions(count: u32) -> String {
    format!("partitions={count}&admin_url=http://127.0.0.1:{}", port() + 2)
}

/// Calls the admin API at `/admin/v2/{path}`.
pub(crate) async fn admin(method: &str, path: &str, body: &str) -> Result<Value> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--fail-with-body", "--location", "--noproxy", "*", "--max-time", "60"])
        .args(["--request", method, "--header", "Content-Type: application/json", "--data", body])
        .arg(format!("http://127.0.0.1:{}/admin/v2/{path}", port() + 2));
    let answer = run(curl).await?;
    Ok(serde_json::from_str(&answer).unwrap_or_default())
}

/// The names of the subscriptions in a topic's statistics.
pub(crate) fn subscriptions(stats: &Value) -> Vec<String> {
    stats["subscriptions"].as_object().expect("statistics list subscriptions").keys().cloned().collect()
}

/// Runs a program to its end, and gives what it printed.
pub(crate) async fn run(mut command: Command) -> Result<String> {
    let described = format!("{command:?}");
    let output = tokio::task::spawn_blocking(move || command.output()).await?.context(described.clone())?;
    let (printed, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{described} failed: {printed}{errors}");
    Ok(printed.into_owned())
}
