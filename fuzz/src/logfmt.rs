//! The reader of logfmt. The input is a file.

use querier_io::{InputFormat, ReadOptions};

use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "logfmt", seeds, run, forges_state: false };

fn seeds() -> Vec<Vec<u8>> {
    let lines = ["a=1 b=-2.5 ok msg=\"say \\\"so\\\"\\n\\u00e9\"\n", "a= b=true a=007 é=\"\"\r\n\n=x \"open"];
    lines.map(Vec::from).into()
}

fn run(input: &[u8]) {
    super::reader::check(input, &ReadOptions::default().format(InputFormat::Logfmt));
}
