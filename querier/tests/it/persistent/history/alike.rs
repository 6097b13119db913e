//! A query gives over history what it gave live, to the byte.

use fastrand::Rng;
use pubsub_connect::{Bus, MemoryPubSub};
use querier::{Backend, RunningQuery, Settings, StreamSettings};

use super::super::lab::{Lab, in_time};

/// The usual values of each field. Some seeds give a field those of another, now and then.
const FIELDS: [(&str, &[&str]); 8] = [
    ("i", &["0", "1", "2", "-7", "200", "503", "9223372036854775807"]),
    ("f", &["0.1", "0.2", "0.7", "1.0", "-2.5", "1e-7", "123456.789"]),
    ("m", &["1", "2.5", "-3", "0.30000000000000004"]),
    ("t", &[r#""a""#, r#""b""#, r#""""#, r#""503""#, r#""東京""#, r#""say \"no\"""#]),
    ("b", &["true", "false"]),
    ("l", &["[]", "[1, 2]", r#"["a",{"x":1.50}]"#]),
    ("g", &[r#"{"x":1,"y":"p"}"#, r#"{"x":2,"y":"q"}"#, r#"{"y":"p", "x":3}"#, "{}"]),
    ("odd", &["1.50", "-0", "1E3", "18446744073709551616", "NaN", r#""\u00e9""#, r#"{"x":1,"x":2}"#]),
];
const PATHS: [&str; 14] = ["i", "i", "f", "f", "m", "t", "t", "b", "l", "l[0]", "g", "g.x", "odd", "absent"];
const CONSTANTS: [&str; 8] = ["0", "1", "0.5", "503", "'a'", "'503'", "'zebra'", "TRUE"];

/// In these `$` is a field, `#` a constant, `?` a filter, and `@` the stream with its span of time.
const QUERIES: [&str; 22] = [
    "SELECT * FROM @",
    "SELECT * FROM @ WHERE ?",
    "SELECT n, $, $, TYPEOF($) FROM @ WHERE ?",
    "SELECT n, $ + $, CAST($ AS TEXT) FROM @ WHERE ? LIMIT 40",
    "SELECT DISTINCT $, $ FROM @",
    "SELECT n, $ FROM @ ORDER BY 2 DESC, n LIMIT 30",
    "SELECT COUNT(*) FROM @",
    "SELECT COUNT(*), COUNT($), MIN($), MAX($) FROM @ WHERE ?",
    "SELECT $, COUNT(*), SUM(n), MAX($) FROM @ GROUP BY 1",
    "SELECT t, b, COUNT(*), SUM(f) FROM @ WHERE ? GROUP BY 1, 2",
    "SELECT g.x, MIN(n) FROM @ GROUP BY 1",
    "SELECT $, $, SUM($), AVG($) FILTER (WHERE ?) FROM @ GROUP BY 1, 2",
    "SELECT $, SUM(f), STDDEV(f), VARIANCE($) FROM @ WHERE ? GROUP BY 1 HAVING COUNT(*) > 1",
    "SELECT $, EARLIEST($), LATEST($), ARG_MAX(n, $) FROM @ GROUP BY 1",
    "SELECT COUNT(DISTINCT $), APPROX_COUNT_DISTINCT(n), MEDIAN($), COLLECT_SET($) FROM @",
    "SELECT TOP(3, $) FROM @ WHERE ?",
    "SELECT MAX(c) FROM (SELECT $, COUNT(*) AS c FROM @ GROUP BY 1)",
    "SELECT n, EXPLODE(l) AS e FROM @ WHERE ?",
    "SELECT COUNT(*), SUM($) FROM @ WHERE ? WINDOWING TUMBLING(50, RECORD)",
    "SELECT WINDOWSTART, $, COUNT(*), SUM(f) FROM @ WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 5 SECONDS) GROUP BY 2",
    "SELECT WINDOWEND, MAX($) FROM @ WHERE ? WINDOW HOPPING (SIZE 2 MINUTES, ADVANCE BY 1 MINUTE, GRACE PERIOD 1 SECOND)",
    "SELECT WINDOWSTART, t, COUNT(*) FROM @ WINDOW SESSION (20 SECONDS, GRACE PERIOD 1 MINUTE) GROUP BY t",
];
const FILTERS: [&str; 9] = [
    "$ = #",
    "$ > #",
    "$ <= #",
    "$ IN (#, #)",
    "$ IS NULL",
    "n BETWEEN 150 AND 320",
    "n < 90 OR $ = #",
    "n >= 400 AND $ <> #",
    "t LIKE '%a%'",
];

fn records(numbers: std::ops::Range<usize>, rng: &mut Rng) -> String {
    let [strays, gaps, nulls] = [0.02, 0.2, 0.2].map(|share| rng.choice([0.0, 0.0, share]).unwrap());
    let record = |n| {
        let mut record = format!(r#"{{"n":{n},"at":{}"#, 1_700_000_000 + n + rng.usize(..20));
        for (key, usual) in FIELDS {
            let values = if rng.f64() < strays { rng.choice(FIELDS).unwrap().1 } else { usual };
            let value = if rng.f64() < nulls { "null" } else { rng.choice(values).unwrap() };
            record.extend((rng.f64() >= gaps).then(|| format!(r#","{key}":{value}"#)));
        }
        record + if rng.f64() < strays { ", \"g.x\": 9}\n" } else { "}\n" }
    };
    numbers.map(record).collect()
}

fn fill(form: &str, rng: &mut Rng) -> String {
    let part = |character| match character {
        '$' => rng.choice(PATHS).unwrap().to_owned(),
        '#' => rng.choice(CONSTANTS).unwrap().to_owned(),
        '?' => fill(rng.choice(FILTERS).unwrap(), rng),
        other => other.to_string(),
    };
    form.chars().map(part).collect()
}

async fn answer(mut query: RunningQuery) -> String {
    let mut rows = String::new();
    while let Some(clip) = in_time(query.next_clip()).await {
        assert!(clip.meta.errors.is_empty() && !clip.meta.partial, "{:?}", clip.meta);
        rows += str::from_utf8(&clip.records).unwrap();
    }
    rows
}

/// The answers of queries that run while the records come, on a stream that keeps nothing.
async fn live(queries: &[String], records: &str) -> Vec<String> {
    let settings = Settings::default().stream("s", StreamSettings::default().timestamp("at").unwrap());
    let backend = Backend::builder(&Bus::new(MemoryPubSub::new())).settings(settings).start().await.unwrap();
    let (stream, client) = (backend.stream("s").await.unwrap(), backend.client().await.unwrap());
    let mut answers = Vec::new();
    for query in queries {
        answers.push(tokio::spawn(answer(client.submit(&query.replace('@', "s")).await.unwrap())));
    }
    stream.push_lines(records.as_bytes()).await.unwrap();
    stream.end();
    futures::future::try_join_all(answers).await.unwrap()
}

#[tokio::test]
async fn any_query_gives_what_it_gave_live() {
    let seeds = std::env::var("SEED").map_or(0..4, |seed| seed.parse().map(|seed: u64| seed..seed + 1).unwrap());
    for seed in seeds {
        let lab = Lab::new("CREATE STREAM s WITH (RETENTION = '1000 years', SEAL_ROWS = 50, TIMESTAMP = 'at')").await;
        let (mut rng, mut all) = (Rng::with_seed(seed), String::new());
        let queries: Vec<_> = QUERIES.iter().chain(&QUERIES[1..]).map(|form| fill(form, &mut rng)).collect();
        // The second round finds the first one's answers in the cache, and its segments merged with later ones.
        for (round, parts) in [3, 6].into_iter().enumerate() {
            for part in 0..=parts {
                let (first, is_last) = (all.lines().count(), part == parts);
                let lines = records(first..first + rng.usize(if is_last { 1..50 } else { 50..120 }), &mut rng);
                all += &lines;
                lab.post("s", lines).await;
                if !is_last {
                    lab.has_sealed(all.lines().count()).await;
                }
            }
            for (query, expected) in queries.iter().zip(live(&queries, &all).await) {
                let found = answer(lab.submit(&query.replace('@', "s SINCE EARLIEST UNTIL NOW")).await).await;
                let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
                assert!(found == expected, "SEED={seed}, round {round}: {query}: {difference:?}");
            }
        }
    }
}
