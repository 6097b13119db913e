//! `/columns`: a schema file's fields, or those of `DESCRIBE` in the nearest of Bullet's types.

use std::collections::BTreeSet;
use std::iter::Peekable;
use std::sync::Arc;

use axum::extract::State;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;

use super::Bullet;
use super::errors::BulletError;
use super::schema::{Field, Key};
use crate::server::Node;

const JSON: &str = "application/json";
const JSON_API: &str = "application/vnd.api+json";

pub(super) async fn list(State(bullet): State<Arc<Bullet>>, headers: HeaderMap) -> Result<Response, BulletError> {
    let fields = match &bullet.schema.fields {
        Some(fields) => fields.clone(),
        None => seen(&bullet.node).await?,
    };
    let column = |field: &Field| json!({"id": field.key.name, "type": "column", "attributes": field});
    let body = json!({"data": Vec::from_iter(fields.iter().map(column)), "meta": {"version": bullet.schema.version}});
    let accepts = |kind| headers.get_all(ACCEPT).iter().any(|accept| accept.to_str().is_ok_and(|a| a.contains(kind)));
    let kind = if accepts(JSON) && !accepts(JSON_API) { JSON } else { JSON_API };
    Ok(([(CONTENT_TYPE, kind)], body.to_string()).into_response())
}

async fn seen(node: &Node) -> Result<Vec<Field>, BulletError> {
    let rows = match node.rows::<Row>("DESCRIBE STREAM").await {
        Err(problem) if problem.status == StatusCode::NOT_FOUND => Vec::new(),
        rows => rows?,
    };
    Ok(Seen::below("", &mut rows.into_iter().peekable()).iter().map(Seen::field).collect())
}

/// A row of `DESCRIBE`. Each comes after its parent.
#[derive(Deserialize)]
struct Row {
    path: String,
    types: Vec<String>,
}

/// What has been seen at one path.
struct Seen {
    /// `None` for the elements of a list.
    key: Option<String>,
    types: Vec<String>,
    below: Vec<Seen>,
}

impl Seen {
    /// Takes the rows that are under a path. This goes as deep as a record may.
    fn below(parent: &str, rows: &mut Peekable<impl Iterator<Item = Row>>) -> Vec<Self> {
        let is_below = |row: &Row| {
            parent.is_empty() || row.path.strip_prefix(parent).is_some_and(|step| step.starts_with(['.', '[']))
        };
        let mut all = Vec::new();
        while let Some(Row { path, types }) = rows.next_if(is_below) {
            let step = path[parent.len()..].trim_start_matches('.');
            let key = match step.strip_prefix('"').and_then(|quoted| quoted.strip_suffix('"')) {
                Some(quoted) => Some(quoted.replace("\"\"", "\"")),
                None => (step != "[]").then(|| step.to_owned()),
            };
            all.push(Self { key, types, below: Self::below(&path, rows) });
        }
        all
    }

    fn field(&self) -> Field {
        let children: Vec<_> = self.below.iter().collect();
        let grandchildren: Vec<_> = self.below.iter().flat_map(|child| &child.below).collect();
        let mut field =
            Field { key: Key { name: self.key.clone().unwrap_or_default(), description: None }, ..Field::default() };
        let (leaves, container) = match (&types(&[self])[..], &types(&children)[..]) {
            (["map"], ["map"]) => {
                (field.sub_fields, field.sub_sub_fields) = (keys(&children), keys(&grandchildren));
                (grandchildren, "_MAP_MAP")
            }
            (["map"], _) => {
                field.sub_fields = keys(&children);
                (children, "_MAP")
            }
            (["list"], ["map"]) => {
                field.sub_list_fields = keys(&grandchildren);
                (grandchildren, "_MAP_LIST")
            }
            (["list"], _) => (children, "_LIST"),
            _ => (vec![self], ""),
        };
        let primitive = match types(&leaves)[..] {
            ["boolean"] => "BOOLEAN",
            ["integer"] => "LONG",
            ["float"] | ["float", "integer"] => "DOUBLE",
            _ => "STRING",
        };
        Field { r#type: format!("{primitive}{container}"), ..field }
    }
}

/// Each type but null, in the order of their names.
fn types<'s>(paths: &[&'s Seen]) -> Vec<&'s str> {
    let names = paths.iter().flat_map(|path| &path.types).map(String::as_str).filter(|&name| name != "null");
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

fn keys(paths: &[&Seen]) -> Option<Vec<Key>> {
    let names: BTreeSet<_> = paths.iter().filter_map(|path| path.key.clone()).collect();
    (!names.is_empty()).then(|| names.into_iter().map(|name| Key { name, description: None }).collect())
}
