//! Four streams joined minute by minute, in the shape of Storm's `JoinBolt`. `sql/four_streams.sql` is the same in SQL.

use std::time::Duration;

use querier::{Engine, Join, Length, Settings, StreamSettings};

const STREAMS: [(&str, &str); 4] = [
    ("stream1", include_str!("../../data/four_streams/stream1.jsonl")),
    ("stream2", include_str!("../../data/four_streams/stream2.jsonl")),
    ("stream3", include_str!("../../data/four_streams/stream3.jsonl")),
    ("stream4", include_str!("../../data/four_streams/stream4.jsonl")),
];

fn main() -> querier::Result<()> {
    let join = Join::of_stream("stream1", "key1")
        .join("stream2", "userId", "stream1")
        .join("stream3", "key3", "stream2")
        .left_join("stream4", "key4", "stream3")
        .select("userId, key4, key2, key3")
        .window_length(Length::Time(Duration::from_secs(60)))
        .event_time(Duration::from_secs(5));

    let mut engine = Engine::new(Settings::default().other_streams(StreamSettings::default().timestamp("at")?));
    let query = engine.add(&join.to_sql()?)?;
    for (name, lines) in STREAMS {
        engine.push_lines_to(name, lines.as_bytes())?;
    }
    engine.end();
    for row in engine.rows::<serde_json::Value>(query)? {
        println!("{row}");
    }
    Ok(())
}
