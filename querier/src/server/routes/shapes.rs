//! The shapes of what the engine writes, for the OpenAPI description. A test holds them to the real answers.
#![expect(
    dead_code,
    reason = "rows and clips are passed on as the backend spelt them, so that numbers keep their digits"
)]

use serde_json::value::RawValue;
use utoipa::ToSchema;

pub(super) use crate::backend::{QueryRow, StreamRow};

/// A row as the backend spelt it.
pub(super) type Row = Box<RawValue>;

/// Some rows of a query's result.
#[derive(ToSchema)]
pub(super) struct Clip {
    /// The query's id.
    id: String,
    /// Its place among the query's clips, from 0.
    sequence: u64,
    /// ACKNOWLEDGE on the first clip; COMPLETE, FAIL or KILL on the last.
    signal: Option<String>,
    #[schema(value_type = Vec<Object>)]
    records: (),
    meta: Meta,
}

/// What is known about a clip's rows.
#[derive(ToSchema)]
struct Meta {
    /// The `number`, `start` and `end` of the window that they belong to.
    #[schema(value_type = Option<Object>)]
    window: (),
    /// Whether a sketch gave any of them.
    estimated: bool,
    /// Whether records that should have counted were lost.
    partial: bool,
    notices: Vec<String>,
    /// Why the query failed.
    errors: Vec<String>,
    /// The error bounds of each estimate.
    #[schema(value_type = Option<Vec<Object>>)]
    bounds: (),
}

/// A path in a stream's records.
#[derive(ToSchema)]
pub(super) struct FieldRow {
    /// The elements of a list are `items[]`.
    path: String,
    types: Vec<String>,
    /// How many records of the sample have it.
    records: u64,
    /// Their share of the sample.
    percent: f64,
    #[schema(value_type = Vec<Value>)]
    examples: (),
}
