//! Partial results. The input is a byte that picks the query, and a body. The target writes the header.

use std::sync::LazyLock;

use querier_engine::{Mode, Querier, Query, host};
use xxhash_rust::xxh3::xxh3_64;

use super::queries::{MERGING, SETTINGS, end, feed, now};
use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "partial", seeds, run, forges_state: true };

const HEADER: usize = 19;

static QUERIES: LazyLock<[Query; MERGING.len()]> =
    LazyLock::new(|| MERGING.map(|sql| Query::parse(sql, &SETTINGS).expect("the query is right")));

fn seeds() -> Vec<Vec<u8>> {
    let seed = |number: u8, query: &Query, records| {
        let mut share = Querier::new("q", query, Mode::Partition, now());
        feed(&mut share, 0..records);
        let data = share.data().expect("it merges");
        assert_eq!(seal(query, &data[HEADER..]), data);
        [&[number], &data[HEADER..]].concat()
    };
    let mut seeds = Vec::from_iter((0..).zip(&*QUERIES).map(|(number, query)| seed(number, query, 7)));
    // Enough for sketches.
    seeds.extend([seed(0, &QUERIES[0], 40), seed(1, &QUERIES[1], 1_100)]);
    seeds
}

fn seal(query: &Query, body: &[u8]) -> Vec<u8> {
    let [of_query, of_body] = [query.text().as_bytes(), body].map(|bytes| xxh3_64(bytes).to_le_bytes());
    [b"QP", &[host::PARTIAL_VERSION][..], &of_query, &of_body, body].concat()
}

fn run(input: &[u8]) {
    let [number, body @ ..] = input else { return };
    let query = &QUERIES[usize::from(*number) % QUERIES.len()];
    let (mut querier, data) = (Querier::new("q", query, Mode::All, now()), seal(query, body));
    if querier.combine(&data).is_ok() {
        feed(&mut querier, 5..8);
        _ = querier.combine(&data);
        _ = querier.data();
    }
    end(querier);
}
