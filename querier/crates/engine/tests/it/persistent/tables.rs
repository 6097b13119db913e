//! Tables as sources.

use querier_engine::{Plan, Query, Settings, host};

use super::{Fed, Host, settings, stream, table};

fn visits(ids: impl IntoIterator<Item = u32>) -> Fed {
    Fed::of("a", ids.into_iter().map(|id| format!(r#"{{"user":{id}}}"#)))
}

#[test]
fn a_join_waits_for_its_table_and_then_follows_it() {
    let mut host = Host::new(&stream("SELECT name FROM a LEFT JOIN users ON id = user"));
    let names = |host: &mut Host| host.commit().concat().replace("\t{\"name\":", "").replace('}', " ");
    host.feed(&visits([1, 2, 3]));
    host.feed(&Fed::users([(1, Some("Ada")), (2, Some("Bo")), (2, Some("Bea"))]));
    assert_eq!((names(&mut host), host::awaited(&host.querier, 0)), (String::new(), Some(1)));
    host.restart();
    host.load("users");
    assert_eq!((names(&mut host), host::awaited(&host.querier, 0)), (r#""Ada" "Bea" null "#.into(), None));
    host.restart();
    host.feed(&Fed::users([(3, Some("Cy")), (1, None), (2, None), (2, Some("Bess")), (3, None)]));
    assert_eq!(names(&mut host), "");
    host.restart();
    host.feed(&visits([1, 2, 3]));
    assert_eq!(names(&mut host), r#"null "Bess" null "#);
}

#[test]
fn a_row_that_a_joined_subquery_no_longer_passes_is_gone_and_frees_its_memory() {
    let mut host =
        Host::new(&stream("SELECT name FROM a JOIN (SELECT * FROM users WHERE name = 'Ada') u ON id = user"));
    host.load("users");
    host.feed(&Fed::users([(1, Some("Ada"))]));
    host.feed(&visits([1]));
    host.feed(&Fed::users([(1, Some("Bo"))]));
    host.feed(&visits([1]));
    assert_eq!((host.querier.memory(), host.commit()), (0, vec!["\t{\"name\":\"Ada\"}".to_owned()]));
}

#[test]
fn a_filtered_table_passes_its_key_on_and_a_transient_query_skips_deletions() {
    let sql = "SELECT UPPER(name) AS name FROM users WHERE name IS NULL OR name = 'Ada' EMIT CHANGES";
    let given = [table(sql), Query::parse(sql, &settings()).unwrap()].map(|query| {
        let mut host = Host::new(&query);
        host.feed(&Fed::users([(1, Some("Ada")), (2, Some("Ada")), (1, None)]));
        host.load("users");
        host.feed(&Fed::users([(2, Some("Bo"))]));
        host.lines
    });
    assert_eq!(given[0], ["1\t{\"name\":\"ADA\"}", "2\t{\"name\":\"ADA\"}", "1\t", "2\t"]);
    assert_eq!(given[1], ["{\"name\":\"ADA\"}"; 2]);
}

#[test]
fn a_filter_that_pins_the_key_names_its_hashes() {
    let lookups = |filter: &str| {
        let query = Query::parse(&format!("SELECT * WHERE {filter}"), &Settings::default()).unwrap();
        Plan::of(&query).lookups(&["a", "geo.city"])
    };
    let hashes = |keys: &[[&str; 2]]| {
        let mut hashes: Vec<u64> = keys.iter().map(|key| host::lookup_hash(key)).collect();
        hashes.sort_unstable();
        Some(hashes)
    };
    assert_eq!(lookups("geo.city = 'Oslo' AND n > 1 AND '5' = a"), hashes(&[["5.0", "\"Oslo\""]]));
    assert_eq!(
        lookups("a IN (0, 0.0, true) AND (geo.city = 'x' OR geo.city = 'y')"),
        hashes(&[["-0.0", "\"x\""], ["0", "\"y\""], ["true", "\"x\""], ["true", "\"y\""]])
    );
    for filter in [
        "a = 1",
        "a = 1 OR geo.city = 'x'",
        "a > 1 AND geo.city = 'x'",
        "a = n AND geo.city = 'x'",
        "NOT a = 1 AND geo.city = 'x'",
        "a + 1 = 2 AND geo.city = 'x'",
        "a = TIMESTAMP '2026-01-01' AND geo.city = 'x'",
    ] {
        assert_eq!(lookups(filter), None, "{filter}");
    }
}

/// A host stores these hashes, so they may never change.
#[test]
fn the_lookup_hash_is_fixed() {
    let bytes = [&[4][..], &5_f64.to_le_bytes(), b"\x07\x02ab", &[2], &[0]].concat();
    assert_eq!(host::lookup_hash(&["\"5\"", "\"ab\"", "true", "[1]"]), xxhash_rust::xxh3::xxh3_64(&bytes));
}
