//! The token, Host and Origin, TLS, and the listener on a router of one's own.

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use pubsub_core::{ErrorKind, MemoryPubSub};
use pubsub_rest::listener::Listener;
use pubsub_rest::{Broker, RestPubSub};
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::support::{Answer, Server, assert_carries, soon};

async fn get_with(server: &Server, path: &str, headers: &str) -> Answer {
    Answer::read(server.write(format!("GET {path} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n")).await).await
}

#[tokio::test]
async fn an_address_past_loopback_needs_a_token() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let error = Listener::builder().bind(address).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(error.to_string().contains(address) && error.to_string().contains("needs a token"), "{error}");
    }
    assert_eq!(Listener::builder().token("").bind("127.0.0.1:0").await.unwrap_err().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn the_token_guards_every_path_but_the_public_ones() {
    let server = Server::behind(Listener::builder().token("hunter2").public_path("/v1")).await;
    for header in ["X: y", "Authorization: Bearer hunter", "Authorization: Bearer hunter22", "Authorization: hunter2"] {
        for path in ["/v1/topics/t", "/v1/", "/nothing"] {
            get_with(&server, path, &format!("Host: localhost\r\n{header}")).await.assert_refused(401, "token");
        }
    }
    assert_eq!(get_with(&server, "/v1", "Host: localhost").await.status, 200);
    let by_any_name = get_with(&server, "/v1/topics/t", "Host: bus.test\r\nAuthorization: bearer hunter2").await;
    by_any_name.assert_refused(404, "does not exist");
}

#[tokio::test]
async fn a_client_sends_its_token_and_never_shows_it() {
    let server = Server::behind(Listener::builder().token("hunter2")).await;
    let client = RestPubSub::from_url(&format!("{}?token=hunter2", server.url)).await.unwrap();
    assert_carries(&client).await;

    let wrong = RestPubSub::from_url(&format!("{}?token=hunter3", server.url)).await.unwrap_err();
    assert_eq!(wrong.kind(), ErrorKind::PermissionDenied);
    let misplaced = RestPubSub::builder(format!("http://me:hunter2@{}", server.address));
    let (listener, builder) = (Listener::builder().token("hunter2"), misplaced.clone().token("hunter2"));
    let shown = format!("{client:?} {wrong:?} {listener:?} {builder:?} {:?}", misplaced.connect().await.unwrap_err());
    assert!(!shown.contains("hunter"), "{shown}");
}

#[tokio::test]
async fn a_web_page_cannot_drive_a_local_server() {
    let server = Server::behind(Listener::builder().allow_host("bus.test")).await;
    for headers in [
        "Host: localhost:7701",
        "Host: 127.0.0.1",
        "Host: [::1]:7701",
        "Host: BUS.test:80",
        "Host: localhost:7701\r\nOrigin: http://localhost:7701",
        "Host: 127.0.0.1:7701\r\nOrigin: https://bus.test",
    ] {
        assert_eq!(get_with(&server, "/v1", headers).await.status, 200, "{headers}");
    }
    for (headers, status, cause) in [
        ("X: y", 400, "Host"),
        ("Host: page.test", 403, "page.test"),
        ("Host: localhost.page.test\r\nOrigin: http://localhost.page.test", 403, "Host"),
        ("Host: localhost:7701\r\nOrigin: http://page.test", 403, "Origin"),
        ("Host: localhost:7701\r\nOrigin: http://localhost:3000", 403, "Origin"),
        ("Host: localhost:7701\r\nOrigin: null", 403, "Origin"),
    ] {
        get_with(&server, "/v1", headers).await.assert_refused(status, cause);
    }
}

#[tokio::test]
async fn tls_is_served_and_verified() {
    let directory = TempDir::new().unwrap();
    let issue = |name: &str| {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let [certificate, key] = ["pem", "key"].map(|extension| directory.path().join(name).with_extension(extension));
        std::fs::write(&certificate, issued.cert.pem()).unwrap();
        std::fs::write(&key, issued.signing_key.serialize_pem()).unwrap();
        (certificate, key)
    };
    let ((certificate, key), (stranger, strangers_key)) = (issue("broker"), issue("stranger"));
    let server = Server::behind(Listener::builder().tls(&certificate, &key)).await;
    let _stalled_handshake = server.write([0x16]).await;
    let url = format!("{}?ca_file={}", server.url, certificate.display());
    assert!(url.starts_with("https://"));
    assert_carries(&RestPubSub::from_url(&url).await.unwrap()).await;

    for distrustful in [RestPubSub::builder(&server.url), RestPubSub::builder(&server.url).ca_file(stranger)] {
        let error = distrustful.connect().await.unwrap_err().to_string();
        assert!(error.contains("certificate"), "{error}");
    }
    for (certificate, key, cause) in [(&key, &key, "PEM certificates"), (&certificate, &strangers_key, "serve TLS")] {
        let error = Listener::builder().tls(certificate, key).bind("127.0.0.1:0").await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn the_broker_mounts_in_a_router_of_ones_own() {
    let broker = Broker::new(MemoryPubSub::new());
    let app = Router::new().nest("/{tenant}/bus", broker.router()).merge(broker.router()).fallback(async || "mine");
    let listener = Listener::builder().bind("127.0.0.1:0").await.unwrap();
    let url = listener.url();
    tokio::spawn(listener.serve(app, std::future::pending()));

    assert_carries(&RestPubSub::from_url(&format!("{url}/acme/bus/")).await.unwrap()).await;
    assert_carries(&RestPubSub::from_url(&url).await.unwrap()).await;
    let error = RestPubSub::from_url(&format!("{url}/elsewhere")).await.unwrap_err();
    assert!(error.to_string().contains("does not answer as a PubSub broker"), "{error}");
}

#[tokio::test]
async fn shutdown_lets_a_request_under_way_finish() {
    use tokio::io::AsyncWriteExt;

    let (begun, released) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let (has_begun, is_released) = (begun.clone(), released.clone());
    let slow = async move || {
        has_begun.notify_one();
        is_released.notified().await;
        "7"
    };
    let listener = Listener::builder().bind("127.0.0.1:0").await.unwrap();
    let mut stream = tokio::net::TcpStream::connect(listener.address()).await.unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
    let shutdown = async {
        begun.notified().await;
        released.notify_one();
    };
    let ((), answer) =
        tokio::join!(soon(listener.serve(Router::new().route("/", get(slow)), shutdown)), Answer::read(stream));
    assert_eq!((answer.status, answer.body), (200, 7.into()));
}
