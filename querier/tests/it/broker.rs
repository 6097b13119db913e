//! `querier broker`, as a process.

use std::path::Path;
use std::process::Stdio;

use pubsub_connect::{ErrorKind, PubSub, PubSubMessage, SubscribeOptions, connect};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

pub(crate) fn broker(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_querier"));
    command.arg("broker").args(arguments.split_whitespace()).current_dir(folder).env_remove("QUERIER_TOKEN");
    command.stderr(Stdio::piped()).kill_on_drop(true);
    command
}

/// Gives the process and its URL.
pub(crate) async fn start(command: &mut Command) -> (Child, String) {
    let mut child = command.spawn().unwrap();
    let notice = BufReader::new(child.stderr.as_mut().unwrap()).lines().next_line().await.unwrap().unwrap();
    let url = notice.strip_prefix("notice: listening on ").expect(&notice).to_owned();
    (child, url)
}

#[tokio::test]
async fn the_documented_command_keeps_messages_and_commits_across_sigterm() {
    let page = include_str!("../../../docs/rest.md");
    let arguments = page.lines().find_map(|line| line.strip_prefix("querier broker")).unwrap().replace(":7701", ":0");
    let folder = tempfile::tempdir().unwrap();
    for expected in ["first", "second"] {
        let (mut process, url) = start(&mut broker(folder.path(), &arguments)).await;
        let bus = connect(&url).await.unwrap();
        if expected == "first" {
            let messages = ["first", "second"].map(|id| PubSubMessage::new(id, ""));
            assert!(bus.publisher("t").await.unwrap().send_batch(messages.into()).await.iter().all(Result::is_ok));
        }
        let mut subscriber = bus.subscriber("t", SubscribeOptions::group("g").confirm_commits(true)).await.unwrap();
        let delivery = subscriber.receive().await.unwrap().unwrap();
        assert_eq!(delivery.id(), expected);
        delivery.commit().await.unwrap();

        let terminate = format!("kill -TERM {}", process.id().unwrap());
        assert!(Command::new("sh").args(["-c", &terminate]).status().await.unwrap().success());
        assert_eq!(process.wait().await.unwrap().code(), Some(0));
    }
}

#[tokio::test]
async fn it_serves_tls_with_a_token_from_a_file_or_the_environment() {
    let folder = tempfile::tempdir().unwrap();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let files = [("cert.pem", issued.cert.pem()), ("key.pem", issued.signing_key.serialize_pem())];
    for (name, text) in files.into_iter().chain([("token.txt", "filed\n".to_owned())]) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    for (flag, right, wrong) in [("", "set", "filed"), ("--token-file token.txt", "filed", "set")] {
        let arguments =
            format!("--listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem --max-body-size 1MB {flag}");
        let (_process, url) = start(broker(folder.path(), &arguments).env("QUERIER_TOKEN", "set")).await;
        let url = format!("{url}?ca_file={}", folder.path().join("cert.pem").display());
        let bus = connect(&format!("{url}&token={right}")).await.unwrap();
        assert!(bus.capabilities().max_message_size().unwrap() <= 1_000_000);
        assert_eq!(connect(&format!("{url}&token={wrong}")).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    }
}

#[tokio::test]
async fn what_keeps_it_from_starting_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (arguments, code, cause) in [
        ("--listen 0.0.0.0:0", 2, "--allow-anonymous"),
        ("--listen 7701", 2, "cannot listen on 7701"),
        ("--listen 127.0.0.1:0 --pubsub mqtt://", 2, "\"mqtt\""),
        ("--listen 127.0.0.1:0 --token-file missing.txt", 2, "missing.txt"),
        ("--listen 127.0.0.1:0 --tls-cert cert.pem", 2, "--tls-key"),
        (&format!("--listen {}", taken.local_addr().unwrap()), 1, "in use"),
    ] {
        let output = broker(folder.path(), arguments).output().await.unwrap();
        let told = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(code) && told.contains(cause), "{arguments}: {output:?}");
    }
}
