//! Posting records.

use reqwest::Method;
use serde_json::{Value, json};

use super::FLIGHTS;
use super::harness::{Node, Reply, numbers};
use crate::formats::{COLUMNS, gzip, saved};

async fn post(node: &Node, query: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
    let request = node.request(Method::POST, &format!("/v1/streams/s/records?{query}")).body(body.into());
    Reply::to(headers.iter().fold(request, |request, &(name, value)| request.header(name, value))).await
}

#[tokio::test]
async fn the_example_data_gives_one_answer_however_it_is_saved() {
    // Most of these bodies are over this memory, and pass through a file.
    let node = Node::start("--max-upload-memory 1MB").await;
    node.post("s", "").await;
    let (saved, count) = (saved(), FLIGHTS.lines().count());
    let sql = format!("SELECT {} LIMIT {count}", COLUMNS.join(", "));
    let expected = crate::program::run(&[&sql], &saved[0].2).out;
    let expected: Vec<Value> = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(expected.len(), count);
    for (name, flags, bytes) in saved {
        let answer = node.query(&sql).await;
        let receipt = post(&node, flags.join("=").trim_start_matches("--"), &[], bytes).await.is(200);
        assert!(receipt["accepted"] == count && receipt["rejected"] == 0, "{name}: {receipt}");
        assert!(answer.rows().await == expected, "{name}");
    }
}

#[tokio::test]
async fn headers_and_parameters_stand_for_the_flags() {
    let node = Node::start("").await;
    node.post("s", "").await;
    let (kind, packed) = ("content-type", ("content-encoding", "gzip"));
    type Case<'c> = (&'c str, &'c [(&'c str, &'c str)], &'c [u8], Value);
    let cases: &[Case<'_>] = &[
        ("", &[(kind, "text/csv")], b"k\n1\n", json!({"k": 1})),
        ("", &[(kind, "Text/CSV; charset=\"windows-1252\"; header=absent")], b"\xF6\n", json!({"column1": "ö"})),
        ("header", &[(kind, "text/csv; header=absent")], b"2024\n1\n", json!({"2024": 1})),
        ("", &[(kind, "text/tab-separated-values")], b"k\tj\n1,5\t2\n", json!({"k": "1,5", "j": 2})),
        ("", &[(kind, "application/x-www-form-urlencoded")], b"{\"k\":1}", json!({"k": 1})),
        ("input_format=lines", &[(kind, "application/json")], b"{}", json!({"line": "{}"})),
        ("separator=:&null=-&null=x&keep-na=false", &[], b"a:b:c\n-:x:1\n", json!({"a": null, "b": null, "c": 1})),
        ("", &[packed, (kind, "application/x-ndjson")], &gzip(b"{\"k\":1}\n"), json!({"k": 1})),
        ("", &[packed], &gzip(&gzip(b"k=1\n")), json!({"k": 1})),
    ];
    for (query, headers, body, expected) in cases {
        let answer = node.query("SELECT * LIMIT 1").await;
        assert_eq!(post(&node, query, headers, *body).await.is(200)["accepted"], 1, "{query} {headers:?}");
        assert_eq!(answer.rows().await, std::slice::from_ref(expected));
    }
    let receipt = post(&node, "", &[], "just some words").await.is(200);
    assert!(receipt["notices"][0].as_str().unwrap().contains("plain lines"), "{receipt}");

    post(&node, "seperator=;", &[], "").await.refuses(400, "did you mean separator?");
    post(&node, "input-format=xml", &[], "").await.refuses(400, "possible values");
    post(&node, "encoding=klingon", &[], "").await.refuses(400, "klingon");
    post(&node, "header&no-header", &[], "").await.refuses(400, "cannot be used with");
    post(&node, "", &[("content-encoding", "br")], "").await.refuses(415, "\"br\"");
    post(&node, "", &[(kind, "multipart/form-data; boundary=x")], "").await.refuses(415, "--data-binary");
    post(&node, "", &[], *b"PAR1\x15\x04").await.refuses(400, "Parquet");
}

#[tokio::test]
async fn a_bad_record_is_named_by_its_line_and_costs_no_other() {
    let node = Node::start("--max-record-size 100 --max-record-depth 3").await;
    node.post("s", "").await;
    let answer = node.query("SELECT COUNT(*) AS n, SUM(n) AS sum FROM (SELECT * FROM s LIMIT 200003)").await;
    let long = format!("{{\"n\":\"{}\"}}", "x".repeat(1 << 20));
    let body = format!("{}\n{{\"n\":\n{long}\n{{\"n\":[[[1]]]}}\n7\n{{\"n\":1}}", numbers(0..200_000));

    let refused = post(&node, "strict", &[], body.clone()).await;
    refused.refuses(400, "no record was taken; line 200002");
    assert!(refused.json()["accepted"] == 0 && refused.json()["rejected"] == 4, "{refused:?}");

    let receipt = post(&node, "", &[], body).await.is(200);
    assert!(receipt["accepted"] == 200_001 && receipt["rejected"] == 4, "{receipt}");
    for (at, reason) in ["cut off", "limit of 100 bytes", "limit of 3", "not a JSON object"].into_iter().enumerate() {
        let error = &receipt["errors"][at];
        assert!(error["line"] == 200_002 + at && error["reason"].as_str().unwrap().contains(reason), "{error}");
    }
    let receipt = post(&node, "", &[], "n,t\n1,\"a\nb\"\n2,x,y\n3,z\n").await.is(200);
    assert!(receipt["accepted"] == 2 && receipt["errors"][0]["line"] == 4, "{receipt}");
    assert_eq!(answer.rows().await, [json!({"n": 200_003, "sum": 199_999 * 100_000_u64 + 5})]);

    let receipt = post(&node, "input-format=jsonl", &[], "?\n".repeat(500)).await.is(400);
    assert!(receipt["rejected"] == 500 && receipt["errors"].as_array().unwrap().len() == 100, "{receipt}");
}
