-- Four streams, joined minute by minute. `src/bin/four_streams.rs` builds the same join in Rust.
SELECT userId, key4, key2, key3
FROM stream1
JOIN stream2 ON stream2.userId = stream1.key1
JOIN stream3 ON stream3.key3 = stream2.userId
LEFT JOIN stream4 ON stream4.key4 = stream3.key3
WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 5 SECONDS)
ORDER BY userId
