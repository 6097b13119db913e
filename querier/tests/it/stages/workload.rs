//! A hundred queries, records for them, and the check of their answers against `querier run`.

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::program::run;
use crate::service::harness::{Node, records};

/// Records of one key keep their order.
pub(super) const KEYS: usize = 16;
const ROUND: usize = 1000;
const HOUR: usize = 3600;

/// A round spans four hours and the grace is six, so that where a batch ends makes no record late.
const TEMPLATES: [&str; 10] = [
    "SELECT id, user, ms WHERE user = 7# AND ms > 10",
    "SELECT COUNT(*) AS n, SUM(ms) AS total, MIN(ms) AS least, AVG(ms) AS mean WHERE path LIKE '%/#'",
    "SELECT path, COUNT(*) AS n, COUNT(DISTINCT user) AS users, MEDIAN(ms) AS mid WHERE ms < 2#0 GROUP BY path",
    "SELECT APPROX_COUNT_DISTINCT(id) AS about WHERE ms >= #",
    "SELECT PERCENTILE(v, 0.9#) AS about FROM (SELECT EXPLODE([ms, ms, ms, user]) AS v)",
    "SELECT id, ms WHERE user BETWEEN # AND 5# ORDER BY ms DESC, id LIMIT 5",
    "SELECT DISTINCT path, user % 3 AS third WHERE user IN (1#, 2#, 3#)",
    "SELECT WINDOWSTART AS hour, path, COUNT(*) AS n WHERE ms > #0 \
     WINDOW TUMBLING (SIZE 1 HOUR, GRACE PERIOD 6 HOURS) GROUP BY path",
    "SELECT WINDOWEND AS until, MAX(ms) AS most, COUNT(DISTINCT user) AS users WHERE user > # \
     WINDOW HOPPING (SIZE 3 HOURS, ADVANCE BY 1 HOUR, GRACE PERIOD 6 HOURS)",
    "SELECT tag, COUNT(*) AS n FROM (SELECT EXPLODE(tags) AS tag WHERE user < 4#) GROUP BY tag HAVING n > 1",
];

/// A round's records, of which the one in each place has the key `place % KEYS`. A few are a day late.
pub(super) fn round(number: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(number as u64);
    let record = |id: usize| {
        let late = if id % 500 == 499 { 24 * HOUR } else { rng.usize(..HOUR) };
        let (ts, path) = (1_700_000_000 + id * 4 * HOUR / ROUND - late, format!("/page/{}", rng.u8(..12)));
        let tags = [rng.u8(..5), rng.u8(..50)];
        json!({"id": id, "ts": ts, "user": rng.u8(..100), "ms": rng.u16(..1000), "path": path, "tags": tags})
            .to_string()
    };
    (number * ROUND..(number + 1) * ROUND).map(record).collect()
}

/// Each query's text, and its clips once it has ended.
pub(super) struct Workload(Vec<(String, JoinHandle<Vec<Value>>)>);

impl Workload {
    pub(super) async fn submit(api: &Node) -> Self {
        let texts = (0..100).map(|number| TEMPLATES[number % 10].replace('#', &(number / 10).to_string()));
        let submit = async |sql: String| {
            let mut answer = api.query(&sql).await;
            let read = async move {
                let mut clips = Vec::new();
                while let Some(clip) = answer.clip().await {
                    clips.push(clip);
                }
                clips
            };
            (sql, tokio::spawn(read))
        };
        Self(futures::future::join_all(texts.map(submit)).await)
    }

    /// Ends the queries, which must have met just these rounds.
    pub(super) async fn check(self, api: &Node, rounds: std::ops::Range<usize>) {
        api.rows("TERMINATE ALL").await;
        let script: String = self.0.iter().map(|(sql, _)| format!("{sql};\n")).collect();
        let lines = rounds.flat_map(round).collect::<Vec<_>>().join("\n");
        let ran = tokio::task::spawn_blocking(move || run(&["--timestamp", "ts", &script], lines)).await.unwrap();
        let clips: Vec<Value> = ran.says(0, &[]).out.lines().map(|line| line.parse().unwrap()).collect();
        for (number, (sql, answer)) in (1..).zip(self.0) {
            let (answer, id) = (answer.await.unwrap(), format!("q{number}"));
            let (mut expected, expected_late) = digest(clips.iter().filter(|clip| clip["id"] == id));
            let ((mut given, late), last) = (digest(answer.iter()), answer.last().unwrap());
            assert!(last["signal"] == "KILL" && !expected.is_empty(), "{sql}: {last}");
            assert_eq!((late, late.is_some()), (expected_late, sql.contains("WINDOW ")), "{sql}");
            if let Some(about) = expected[0]["about"].as_f64() {
                let error = given[0]["about"].as_f64().unwrap() / about - 1.0;
                assert!(last["meta"]["estimated"] == true && error.abs() < 0.02, "{sql}: {given:?}, and {about}");
            } else {
                if !sql.contains("ORDER BY") {
                    [&mut given, &mut expected].into_iter().for_each(|rows| rows.sort_by_cached_key(Value::to_string));
                }
                assert_eq!(given, expected, "{sql}");
            }
        }
    }
}

/// The rows, and how many records were late.
fn digest<'c>(clips: impl Iterator<Item = &'c Value> + Clone) -> (Vec<Value>, Option<&'c str>) {
    let mut notices = clips.clone().flat_map(|clip| clip["meta"]["notices"].as_array().unwrap());
    let late = notices.find_map(|notice| notice.as_str()?.strip_prefix("records late: "));
    (clips.flat_map(records).cloned().collect(), late)
}
