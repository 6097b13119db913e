//! Checkpoints. The input is a byte that picks the query, and then the sections of each part, with a marker between
//! parts. The target writes the headers and the heads.

use std::sync::LazyLock;

use querier_engine::{Kind, Mode, Querier, Query, host};
use xxhash_rust::xxh3::xxh3_64;

use super::queries::{MERGING, SETTINGS, WHOLE, end, feed, now};
use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "checkpoint", seeds, run, forges_state: true };

const NEXT: &[u8] = b"|NEXT|";
/// Where a part has its checksum.
const CHECKSUM: std::ops::Range<usize> = 3..11;

static QUERIES: LazyLock<Vec<Query>> = LazyLock::new(|| {
    let plan =
        |sql| [Kind::Table, Kind::Stream].into_iter().find_map(|kind| host::persistent(sql, &SETTINGS, kind).ok());
    MERGING.into_iter().chain(WHOLE).filter_map(plan).collect()
});

fn seeds() -> Vec<Vec<u8>> {
    let seed = |(number, query): (u8, &Query)| {
        let (mut querier, mut parts, mut sections) = (Querier::new("q", query, Mode::All, now()), vec![], vec![]);
        for seconds in [0..7, 7..8] {
            feed(&mut querier, seconds);
            if let Some(part) = host::checkpoint(&mut querier, now()).expect("it is persistent") {
                sections.push(part.bytes[seal(query, &parts, &[]).len()..].to_vec());
                assert_eq!(seal(query, &parts, &sections[parts.len()]), part.bytes);
                parts.push(part.bytes);
            }
        }
        [vec![number], sections.join(NEXT)].concat()
    };
    (0..).zip(&*QUERIES).map(seed).collect()
}

/// The part that follows the earlier ones.
fn seal(query: &Query, earlier: &[Vec<u8>], sections: &[u8]) -> Vec<u8> {
    let head = match earlier.last() {
        None => postcard::to_stdvec(&(0_u8, query.text(), None::<&str>)),
        Some(last) => postcard::to_stdvec(&(1_u8, xxh3_64(&last[CHECKSUM.end..]))),
    };
    let rest = [&head.expect("it is text and numbers"), sections].concat();
    [&b"QC\x01"[..CHECKSUM.start], &xxh3_64(&rest).to_le_bytes(), &rest].concat()
}

fn run(input: &[u8]) {
    let [number, rest @ ..] = input else { return };
    let (query, mut rest, mut parts) = (&QUERIES[usize::from(*number) % QUERIES.len()], rest, Vec::new());
    while let Some(end) = rest.windows(NEXT.len()).position(|bytes| bytes == NEXT) {
        parts.push(seal(query, &parts, &rest[..end]));
        rest = &rest[end + NEXT.len()..];
    }
    parts.push(seal(query, &parts, rest));
    if let Ok(mut querier) = host::restore("q", query, &parts, now()) {
        feed(&mut querier, 7..11);
        _ = host::checkpoint(&mut querier, now());
        end(querier);
    }
}
