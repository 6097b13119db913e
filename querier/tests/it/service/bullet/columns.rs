//! `/columns`.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

use crate::program::folder;
use crate::service::harness::{Node, querier, ran};

const COLUMNS: &str = "/api/bullet/columns";

fn document(fields: &Value, version: &str) -> Value {
    let column = |field: &Value| json!({"id": field["name"], "type": "column", "attributes": field});
    json!({"data": Vec::from_iter(fields.as_array().unwrap().iter().map(column)), "meta": {"version": version}})
}

#[tokio::test]
async fn they_come_from_a_schema_file() {
    let fields = json!([
        {"name": "id", "type": "LONG"},
        {"name": "tags", "type": "STRING_MAP", "description": "Labels", "subFields": [{"name": "env", "description": "Where"}]},
        {"name": "legs", "type": "FLOAT_MAP_LIST", "subListFields": [{"name": "km"}]},
    ]);
    let folder = Arc::new(folder(&[
        ("good.json", &fields.to_string()),
        ("type.json", r#"[{"name": "a", "type": "STRING_SET"}]"#),
        ("nameless.json", "[\n{\"type\": \"LONG\"}]"),
    ]));
    let node = Node::start_in(Arc::clone(&folder), "--bullet-schema good.json --bullet-schema-version 2.1", &[]).await;
    assert_eq!(node.get(COLUMNS).await.is(200), document(&fields, "2.1"));
    for (accept, kind) in [("*/*", "application/vnd.api+json"), ("application/json", "application/json")] {
        let response = node.request(Method::GET, COLUMNS).header("accept", accept).send().await.unwrap();
        assert_eq!(response.headers()["content-type"], kind);
    }
    for (file, text) in
        [("type.json", "\"STRING_SET\""), ("nameless.json", "`name` at line 2"), ("none.json", "No such")]
    {
        let serve = querier(folder.path(), &format!("serve --listen 127.0.0.1:0 --bullet-schema {file}")).spawn();
        ran(serve.unwrap()).await.says(2, &[file, text]);
    }
}

#[tokio::test]
async fn they_come_from_the_fields_seen() {
    let node = Node::start("").await;
    assert_eq!(node.get(COLUMNS).await.is(200), document(&json!([]), "1.0"));
    let records = r#"{"id":1,"km":2,"ok":null,"any":1,"a \"b\".c":"x","geo":{"city":"Oslo"},"geos":[1],"legs":[{"x.y":1.5}]}
        {"id":2,"km":2.5,"ok":true,"any":{"k":1},"geo":{"zip":150},"fees":{"day":{"base":2},"night":{"extra":4}}}"#;
    node.post("s", records).await;
    let fields = json!([
        {"name": "id", "type": "LONG"},
        {"name": "km", "type": "DOUBLE"},
        {"name": "ok", "type": "BOOLEAN"},
        {"name": "any", "type": "STRING"},
        {"name": "a \"b\".c", "type": "STRING"},
        {"name": "geo", "type": "STRING_MAP", "subFields": [{"name": "city"}, {"name": "zip"}]},
        {"name": "geos", "type": "LONG_LIST"},
        {"name": "legs", "type": "DOUBLE_MAP_LIST", "subListFields": [{"name": "x.y"}]},
        {"name": "fees", "type": "LONG_MAP_MAP", "subFields": [{"name": "day"}, {"name": "night"}],
            "subSubFields": [{"name": "base"}, {"name": "extra"}]},
    ]);
    assert_eq!(node.get(COLUMNS).await.is(200), document(&fields, "1.0"));
}
