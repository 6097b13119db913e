//! The scanner against serde_json, and the laws of values.

mod generate;
mod scanner;
mod values;
