//! The real server of `scripts/brokers`. `BROKER_PORT` picks the instance, as it does there.

/// The submitters' port, which the processors' follows.
pub(crate) fn port() -> u16 {
    let port = std::env::var("BROKER_PORT").map_or(13772, |port| port.parse().expect("BROKER_PORT is a port"));
    let is_running = std::net::TcpStream::connect(("127.0.0.1", port)).is_ok();
    assert!(is_running, "there is no DRPC server on 127.0.0.1:{port}: run scripts/brokers start");
    port
}
