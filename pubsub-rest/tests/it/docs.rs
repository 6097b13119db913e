//! The curl commands of `docs/rest.md` print what the page says.

use serde_json::Value;
use tokio::process::Command;

use crate::support::{Server, soon};

const PAGE: &str = include_str!("../../../docs/rest.md");

#[tokio::test]
async fn the_pages_curl_commands_work() {
    let server = Server::start().await;
    let blocks = PAGE.split("```console\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let (commands, shown): (Vec<_>, Vec<_>) = blocks.flat_map(str::lines).partition(|line| line.starts_with("$ "));
    assert!(commands.iter().filter(|command| command.contains("curl")).count() >= 8);
    let script: Vec<_> = commands.iter().map(|line| line[2..].replace("http://127.0.0.1:7701", &server.url)).collect();

    let output =
        soon(Command::new("sh").arg("-ec").arg(script.join("\n")).env("no_proxy", "*").output()).await.unwrap();
    assert!(output.status.success(), "{output:?}");
    let (printed, shown) = (values(&output.stdout), values(shown.concat().as_bytes()));
    assert!(matches(&shown, &printed), "the page shows {shown:#}\nand the commands print {printed:#}");
}

fn values(text: &[u8]) -> Value {
    serde_json::Deserializer::from_slice(text).into_iter::<Value>().map(Result::unwrap).collect()
}

/// On the page, `"…"` stands for text that differs from run to run.
fn matches(shown: &Value, printed: &Value) -> bool {
    match (shown, printed) {
        (Value::Array(shown), Value::Array(printed)) => {
            shown.len() == printed.len() && shown.iter().zip(printed).all(|(shown, printed)| matches(shown, printed))
        }
        (Value::Object(shown), Value::Object(printed)) => {
            shown.keys().eq(printed.keys()) && shown.iter().all(|(name, shown)| matches(shown, &printed[name]))
        }
        _ => shown == printed || (shown == "…" && printed.is_string()),
    }
}
