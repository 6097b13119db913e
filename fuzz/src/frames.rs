//! The frames of the stages. The input goes to `filter` and to `merge`, and what either gives must merge.

use querier_engine::{Mode, Querier, host};
use querier_stage::frame::{self, Kind};
use querier_stage::{Assignment, Declared, Terms, filter, merge, question};

use super::queries::{MERGING, now, records};
use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "frames", seeds, run, forges_state: true };

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for sql in &MERGING[1..4] {
        let assignment = framed(Kind::Assignment, &assignment(sql).encode().expect("it is plain data"));
        let to_filter = [&assignment[..], &framed(Kind::Records, &message())].concat();
        let mut to_merge = assignment;
        filter(&to_filter[..], &mut to_merge).expect("the frames are good");
        seeds.extend([to_filter, to_merge]);
    }
    seeds
}

fn assignment(sql: &str) -> Assignment {
    let declared = Declared { timestamp: Some("t".into()), ..Declared::default() };
    let terms = Terms { declared, max_record_size: 1 << 20, memory: 16 << 20, max_partial_size: 1 << 20 };
    let query = question(sql, &terms.settings().expect("they are good")).expect("the query is right");
    let briefing = host::briefing(&Querier::new("q", &query, Mode::All, now())).expect("it merges");
    Assignment { token: 7, now: now(), terms, queries: vec![(sql.into(), briefing.into())] }
}

/// One message of partition 0, with a key.
fn message() -> Vec<u8> {
    let value = records(1..2);
    let [count, partition, key_length, length] = [1, 0, 1, value.len() as u32 - 1].map(u32::to_le_bytes);
    let [offset, time] = [5, 1_000_000].map(i64::to_le_bytes);
    [&count[..], &partition, &offset, &time, &key_length, &length, b"k", value.trim_ascii_end()].concat()
}

fn framed(kind: Kind, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::write(&mut bytes, kind, content).expect("it is small");
    bytes
}

fn run(input: &[u8]) {
    let mut results = Vec::new();
    if filter(input, &mut results).is_ok() || merge(input, &mut results).is_ok() {
        let (header, _) = input.split_first_chunk::<8>().expect("it starts with an assignment");
        let [.., a, b, c, d] = *header;
        let assignment = &input[..header.len() + u32::from_le_bytes([a, b, c, d]) as usize];
        merge(&[assignment, &results].concat()[..], std::io::sink()).expect("a stage's own results merge");
    }
}
