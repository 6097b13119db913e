//! `querier shell`.

use std::process::Command;

use crate::program::{append, feed, folder};
use crate::pty::Pty;

const ORDERS: &str = r#"{"carrier":"UA","geo":{"city":"Oslo"},"unit price":2,"items":[{"sku":"a"}],"k\u001b":1}
{"carrier":"B6","geo":{"city":"Bern"},"unit price":3}
"#;
const CLEAR: &str = "\x15\x0c";

#[test]
fn it_answers_after_a_mistake_and_remembers_statements_for_the_next_time() {
    let folder = folder(&[("orders.jsonl", ORDERS)]);
    let mut pty = Pty::start(folder.path(), [80, 30], "querier shell orders.jsonl");
    pty.ends_with("querier>").press("SELECT LOWR(carrier)\r").ends_with("did you mean LOWER?\nquerier>");
    pty.press("SELECT carrier,\rUPPER(\rgeo.city) AS c \\\rLIMIT 1\r")
        .shows("carrier  c\n───────  ────\nUA       OSLO\n");
    pty.ends_with("querier>").press("half a line\x03").ends_with("half a line\nquerier>");
    pty.press("help\r").shows("Ctrl-R").ends_with("querier>");
    assert_eq!(pty.press("exit\r").wait(), 0);

    let mut pty = Pty::start(folder.path(), [80, 30], "querier shell orders.jsonl");
    pty.ends_with("querier>").press("\x1b[A\r").shows("UA       OSLO\n").ends_with("querier>");
    assert_eq!(pty.press("\x04").wait(), 0);
}

#[test]
fn tab_completes_fields_functions_streams_and_files() {
    let folder =
        folder(&[("orders.jsonl", ORDERS), ("people.csv", "nickname,age\nal,3\n"), ("zones.log", "zone_id=1\n")]);
    let mut pty = Pty::start(folder.path(), [200, 30], "querier shell orders.jsonl --table users=people.csv");
    pty.ends_with("querier>");
    for (typed, completed) in [
        ("sel\t carr\t", "select carrier"),
        ("SELECT geo.c\t", "SELECT geo.city"),
        ("SELECT o.geo.c\t", "SELECT o.geo.city"),
        ("SELECT unit\t", "SELECT \"unit price\""),
        ("SELECT \"unit p\t", "SELECT \"unit price\""),
        ("SELECT items[0].\t", "SELECT items[0].sku"),
        ("SELECT APPROX_COUNT_D\tx", "SELECT APPROX_COUNT_DISTINCT(x"),
        ("SELECT * FROM us\t WHERE nick\t", "SELECT * FROM users WHERE nickname"),
        ("SELECT * FROM 'zo\t' WHERE zone_\t", "SELECT * FROM 'zones.log' WHERE zone_id"),
    ] {
        pty.press(CLEAR).press(typed).ends_with(completed);
    }
    pty.press(CLEAR).press("SELECT PERCENTILE(").shows("PERCENTILE(number, share)  -- The smallest");
    pty.press(CLEAR).press("SELECT \t").shows("geo.city").shows("nickname");
    assert!(!pty.raw.windows(2).any(|pair| pair == b"\x1b\""));
}

#[test]
fn ctrl_c_ends_the_query_and_not_the_shell() {
    let folder = folder(&[("app.log", "k=1\n")]);
    let mut pty = Pty::start(folder.path(), [80, 30], "exec querier shell --follow app.log");
    for (more, sum) in [("k=2\n", 3), ("k=4\n", 7)] {
        pty.ends_with("querier>").press(CLEAR).press("SELECT SUM(k) AS s\r").shows("matched");
        append(folder.path().join("app.log"), more);
        pty.shows(&format!("s\n─\n{sum}\n")).press("\x03").shows(&format!("so far\ns\n─\n{sum}\n1 row"));
    }
    assert_eq!(pty.ends_with("querier>").press("\x04").wait(), 0);
}

#[test]
fn statements_on_a_pipe_run_in_turn_up_to_a_mistake() {
    let folder = folder(&[("in.csv", "k\n1\n2\n")]);
    let shell = |args: &[&str], script: &str| {
        feed(Command::new(env!("CARGO_BIN_EXE_querier")).arg("shell").args(args).current_dir(folder.path()), script)
    };
    let ran = shell(&["in.csv"], "SELECT\nSUM(k) AS s;\nSELECT MAX(k) AS m; SELECT LOWR(k); SELECT k");
    assert_eq!(ran.says(2, &["LOWER"]).out, "{\"s\":3}\n{\"m\":2}\n");
    let script = "SET timezone = 'Asia/Tokyo'; SELECT HOUR(0::TIMESTAMP) AS h LIMIT 1; SET timezone = 'Mars'";
    assert_eq!(shell(&["in.csv"], script).says(2, &["Mars"]).out, "{\"h\":9}\n");
    let script = "CREATE TABLE t AS SELECT SUM(k) AS s FROM STREAM; SELECT s FROM t";
    assert_eq!(shell(&["in.csv"], script).says(0, &["without a server"]).out, "{\"s\":3}\n");
    shell(&["missing.csv"], "").says(1, &["cannot read missing.csv"]);
    shell(&[], "SELECT k").says(2, &["FROM 'file'"]);
    shell(&["/dev/null"], "").says(2, &["only once"]);
}

#[cfg(all(feature = "server", feature = "rest", feature = "sqlite"))]
#[tokio::test(flavor = "multi_thread")]
async fn on_a_server_it_completes_the_fields_seen_and_shows_the_latest_window() {
    let node = crate::service::harness::Node::start("").await;
    node.post("orders", ORDERS).await;
    let mut pty = Pty::start(node.folder.path(), [120, 30], &format!("exec querier shell --server {}", node.url));
    pty.ends_with("SHOW STREAMS\nquerier>")
        .press("SELECT * FROM ord\t WHERE geo.c\t")
        .ends_with("orders WHERE geo.city");
    pty.press(CLEAR).press("SELECT COUNT(*) AS n FROM orders WINDOWING EVERY(50, TIME, ALL)\r").shows("n\n─\n0\n");
    node.post("orders", ORDERS).await;
    pty.shows("n\n─\n2\n").press("\x03").shows("1 row · ").shows("n\n─\n2\n").ends_with("querier>");
    assert_eq!(pty.text().matches('─').count(), 1, "{}", pty.text());
    node.runs_only(&[]).await;
    pty.press("SELECT k FROM order_s\r").ends_with("did you mean `orders`?\nquerier>");
    assert_eq!(pty.press("exit\r").wait(), 0);
}
