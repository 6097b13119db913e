//! Runs the commands of the pages on the service.

use std::path::Path;
use std::sync::Arc;

use super::harness::{Node, querier, ran};

pub(super) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub(super) fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let fence = format!("```{language}\n");
    let blocks: Vec<_> = text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect();
    assert!(!blocks.is_empty());
    blocks
}

/// Starts a command of the manual, with the node's address in place of the usual one.
fn shell(node: &Node, command: &str) -> tokio::process::Child {
    let script =
        format!("querier() {{ \"$QUERIER\" \"$@\"; }}; {{ {command}; }} 2>&1").replace("localhost:7700", &node.url);
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &script]).env("QUERIER", env!("CARGO_BIN_EXE_querier")).env("QUERIER_SERVER", &node.url);
    shell
        .env("no_proxy", "*")
        .current_dir(ROOT)
        .stdout(std::process::Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap()
}

/// Ids and times differ from run to run.
fn without_ids(text: &str) -> String {
    ["\"id\":\"", "\"ID\":\"", " Time\":"].into_iter().fold(text.to_owned(), |text, before| {
        let mut parts = text.split(before);
        let first = parts.next().unwrap().to_owned();
        parts.fold(first, |text, part| text + before + "…" + &part[part.find(['"', ',', '}']).unwrap()..])
    })
}

#[tokio::test]
async fn the_page_on_http() {
    run_on_a_server("docs/http.md").await;
}

#[tokio::test]
async fn the_page_on_bullet() {
    run_on_a_server("docs/bullet.md").await;
}

#[cfg(feature = "history")]
#[tokio::test]
async fn the_page_on_history() {
    run_on_a_server("docs/history.md").await;
}

#[cfg(feature = "history")]
#[tokio::test]
async fn the_tutorial() {
    run_on_a_server("docs/tutorial.md").await;
}

async fn run_on_a_server(page: &str) {
    let node = Node::start("").await;
    for block in blocks(page, "console") {
        // What a command in the background prints is shown at the block's end.
        let (mut background, mut printed, mut expected) = (None, String::new(), String::new());
        for example in block["$ ".len()..].split("\n$ ") {
            let (command, output) = example.split_once('\n').unwrap_or((example, ""));
            expected.extend(output.lines().map(|line| format!("{line}\n")));
            if let Some(command) = command.strip_suffix(" &") {
                node.runs_only(&[]).await;
                background = Some(shell(&node, command));
                super::harness::eventually(async || node.get("/v1/queries").await.json().get(0).cloned()).await;
            } else {
                printed.extend(ran(shell(&node, command)).await.out.trim_end().lines().map(|line| format!("{line}\n")));
            }
        }
        if let Some(child) = background {
            printed += &format!("{}\n", ran(child).await.out.trim_end());
        }
        assert_eq!(without_ids(&printed), expected);
    }
}

/// Each deployment starts as it is written, but for its address, and with SQLite in place of its broker.
#[tokio::test]
async fn the_page_on_operating() {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("token.txt"), "hunter2").unwrap();
    for (number, config) in blocks("docs/operating.md", "toml").into_iter().enumerate() {
        let settings = config.split("[connections.").next().unwrap();
        let local = format!("{settings}[connections.prod]\nurl = 'sqlite://bus{number}.db'");
        std::fs::write(folder.path().join("querier.toml"), local).unwrap();
        let bus =
            pubsub_connect::connect(&format!("sqlite://{}/bus{number}.db", folder.path().display())).await.unwrap();
        bus.publisher("clicks").await.unwrap();
        let mut nodes = Vec::new();
        for line in blocks("docs/operating.md", "sh").concat().lines() {
            let flags = line.strip_prefix("querier serve").unwrap().replace("--listen 0.0.0.0:7700", "");
            nodes.push(
                Node::start_in(Arc::clone(&folder), &flags, &[("QUERIER_DATA_DIR", &format!("data{number}"))]).await,
            );
        }
        let mut submit = querier(folder.path(), &format!("submit --token-file token.txt --server {}", nodes[1].url));
        assert!(ran(submit.arg("SHOW STREAMS").spawn().unwrap()).await.says(0, &[]).out.contains("clicks"));
    }
}

#[tokio::test]
async fn the_manual_has_every_setting() {
    let help = ran(querier(Path::new(ROOT), "serve -h").spawn().unwrap()).await.out;
    let pages = ["http", "operating", "command-line", "bullet"]
        .map(|page| std::fs::read_to_string(format!("{ROOT}/docs/{page}.md")));
    let pages = pages.map(Result::unwrap).concat();
    let flags: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("      --")?.split(' ').next()).collect();
    assert!(flags.len() > 30);
    flags.iter().for_each(|flag| assert!(pages.contains(&format!("--{flag}")), "--{flag}"));
}
