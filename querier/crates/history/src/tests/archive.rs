//! Each record is in the archive once, whatever fails and whenever.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use querier_store::Store;
use tempfile::TempDir;

use super::{assert_same, part_of, unsealed};
use crate::archive::disk::STEPS_LEFT;
use crate::{Error, Home, Part, Policy, Snapshot, Upkeep};

/// Its cursor is the number of the next record.
type Archive = crate::Archive<u64>;

const SECOND: i64 = 1_000_000;
/// Its buckets are 100 seconds wide.
const POLICY: Policy = Policy { age: 2400 * SECOND, file_bytes: u64::MAX, hand_off: None };

fn open(store: &Arc<Store>) -> Archive {
    Archive::open(store, Home { name: "a.b".into(), number: 3 }).unwrap()
}

fn part(numbers: std::ops::Range<u64>) -> Part {
    part_of(&Vec::from_iter(numbers.clone().map(|n| format!(r#"{{"n":{n}}}"#))), numbers.start, 1)
}

/// An archive with this many segments of ten records.
fn filled(segments: u64) -> (Arc<Store>, Archive) {
    let store = Store::temporary().unwrap();
    let archive = open(&store);
    (0..segments).for_each(|n| archive.seal(&part(n * 10..n * 10 + 10), n * 10 + 10).unwrap());
    (store, archive)
}

fn content(snapshot: &Snapshot<u64>) -> Part {
    unsealed(snapshot.segments.iter().map(|segment| segment.open().unwrap()))
}

fn files(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join("a.b.3")).into_iter().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn upkeep(archive: &Archive, policy: &Policy, seconds: i64) -> Vec<Upkeep> {
    std::iter::from_fn(|| archive.upkeep(policy, seconds * SECOND).unwrap()).collect()
}

#[test]
fn a_failure_at_any_step_loses_and_doubles_nothing() {
    for restarts in [false, true] {
        for step in 0.. {
            let (store, cold) = (Store::temporary().unwrap(), TempDir::new().unwrap());
            let policy = Policy { hand_off: Some(cold.path().to_owned()), ..POLICY };
            let (mut archive, mut has_failed) = (open(&store), false);
            STEPS_LEFT.set(Some(step));
            loop {
                // Four parts in two buckets, which are merged and handed off. Then the first expires.
                let outcome = match *archive.snapshot().cursor() {
                    next @ ..200 => archive.seal(&part(next..next + 50), next + 50).map(|()| true),
                    _ => archive.upkeep(&policy, 300 * SECOND).and_then(|done| match done {
                        None => archive.upkeep(&policy, 2500 * SECOND).map(|done| done.is_some()),
                        Some(_) => Ok(true),
                    }),
                };
                if outcome.is_err() && restarts {
                    archive = open(&store);
                }
                let now = archive.snapshot();
                assert_same(&content(&now), &part(now.expired().rows as u64..*now.cursor()));
                has_failed |= outcome.is_err();
                if matches!(outcome, Ok(false)) {
                    break;
                }
            }
            STEPS_LEFT.set(None);
            assert_same(&content(&open(&store).snapshot()), &part(100..200));
            assert_eq!((files(&store.folder().join("history")).len(), files(cold.path()).len()), (0, 1));
            if !has_failed {
                assert!(step > 40, "there were only {step} steps");
                break;
            }
        }
    }
}

#[test]
fn a_snapshot_outlasts_merging_and_expiry() {
    let (store, archive) = filled(9);
    let (before, root) = (archive.snapshot(), store.folder().join("history"));
    assert_eq!(upkeep(&archive, &POLICY, 95), [Upkeep::Merged(9)]);
    assert_same(&content(&archive.snapshot()), &part(0..90));
    assert_eq!(upkeep(&archive, &POLICY, 2489), []);
    assert_eq!(upkeep(&archive, &POLICY, 2490), [Upkeep::Expired(1)]);
    assert_same(&content(&before), &part(0..90));
    drop(before);
    assert_eq!((files(&root), *archive.snapshot().cursor()), (vec![], 90));
}

#[test]
fn an_open_bucket_is_merged_only_once_it_has_many_segments() {
    let (_store, archive) = filled(3);
    assert_eq!(upkeep(&archive, &POLICY, 99), []);
    assert_eq!(upkeep(&archive, &POLICY, 100), [Upkeep::Merged(3)]);
}

#[test]
fn retention_by_size_removes_the_oldest() {
    let (_store, archive) = filled(5);
    let file_bytes = archive.snapshot().segments[3..].iter().map(|segment| segment.file_bytes()).sum();
    assert_eq!(upkeep(&archive, &Policy { file_bytes, ..POLICY }, 100), [Upkeep::Expired(3)]);
    assert_same(&content(&archive.snapshot()), &part(30..50));
}

#[test]
fn a_damaged_segment_is_named_and_set_aside_and_can_be_put_back() {
    let (store, archive) = filled(3);
    let path = files(&store.folder().join("history")).remove(1);
    let (whole, segment) = (fs::read(&path).unwrap(), Arc::clone(&archive.snapshot().segments[1]));
    let mut flipped = whole.clone();
    flipped[30] ^= 1;
    for damaged in [&flipped[..], &whole[..100], &[]] {
        fs::write(&path, damaged).unwrap();
        assert!(matches!(segment.open(), Err(Error::Damaged(named)) if named == path));
        assert_eq!(fs::read(path.with_extension("damaged")).unwrap(), damaged);
    }
    assert_eq!(upkeep(&archive, &POLICY, 100), []);
    fs::write(&path, whole).unwrap();
    assert_same(&content(&archive.snapshot()), &part(0..30));
}

#[test]
fn a_history_that_is_destroyed_leaves_nothing() {
    let (store, archive) = filled(2);
    assert_eq!(Home::all(&store).unwrap()[0].name, "a.b");
    archive.destroy().unwrap();
    archive.seal(&part(20..30), 30).unwrap();
    assert!(Home::all(&store).unwrap().is_empty() && open(&store).snapshot().segments.is_empty());
    assert!(!store.folder().join("history/a.b.3").exists());
}

#[test]
fn segments_are_not_handed_off_to_where_they_are() {
    let (store, archive) = filled(1);
    let policy = Policy { hand_off: Some(store.folder().join("history/../history")), ..POLICY };
    assert!(archive.upkeep(&policy, 100 * SECOND).is_err_and(|error| error.to_string().contains("there already")));
    assert_same(&content(&archive.snapshot()), &part(0..10));
}
