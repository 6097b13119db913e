//! Frames that are wrong.

use super::driver::{Driver, frame, records, stage, try_stage};

const RECORD: &[&str] = &[r#"{"n":1}"#, r#"{"n":2}"#];

async fn refuses(name: &str, frames: &[&[u8]], reason: &str) {
    let output = try_stage(name, &frames.concat()).await;
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && output.stdout.is_empty() && said.contains(reason), "{reason}: {said}");
}

async fn assignment(driver: &mut Driver) -> Vec<u8> {
    let _query = driver.api.query("SELECT n, COUNT(*) WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY n").await;
    driver.begin(0).await.unwrap()
}

#[tokio::test]
async fn a_stage_of_another_version_is_refused() {
    let sound = assignment(&mut Driver::start("").await).await;
    for (place, reason) in [
        (2, "format version 9, and this program reads version 1"),
        (8, "version 9 of the language, and this one has version 1"),
        (9, "version 9 of partial results, and this one has version 1"),
    ] {
        let mut other = sound.clone();
        other[place] = 9;
        refuses("filter", &[&other, &records(0, RECORD)], reason).await;
        refuses("merge", &[&other], reason).await;
    }
}

#[tokio::test]
async fn a_wrong_frame_is_refused_with_its_place() {
    let mut driver = Driver::start("").await;
    let (first, second, records) = (assignment(&mut driver).await, driver.begin(0).await.unwrap(), records(0, RECORD));
    refuses("filter", &[], "must start with an assignment").await;
    refuses("filter", &[b"{\"n\":1}\n"], "frame 1: this is no frame").await;
    refuses("filter", &[&records], "frame 1: expected Assignment, found Records").await;
    refuses("filter", &[&first, &frame(b'?', b"")], "frame 2: its kind is unknown").await;
    refuses("filter", &[&first, &records, &records[..20]], "frame 3: it is cut off after 12").await;
    refuses("filter", &[&first, b"QS\x01R\xff\xff\xff\xff"], "it has 4294967295 bytes, and the limit is").await;
    refuses("filter", &[&first, &frame(b'R', &[0xff; 40])], "frame 2: it is too short for its messages").await;

    let results = stage("filter", &[&first, &records]).await;
    let fewer = stage("filter", &[&first, &super::driver::records(0, &RECORD[..1])]).await;
    refuses("merge", &[&second, &results], "frame 2: the results are of another assignment").await;
    refuses("merge", &[&first, &results, &fewer], "partition 0 is in two results").await;
    driver.send(&results).await;
    driver.restart("").await.says(1, &["the results are of another assignment"]);
    driver.send(&frame(b'C', b"")).await;
    driver.restart("").await.says(1, &["frame 1: no batch has begun"]);
}

#[tokio::test]
async fn no_damage_makes_a_stage_panic() {
    let (assignment, records) = (assignment(&mut Driver::start("").await).await, records(0, RECORD));
    let (results, mut rng) = (stage("filter", &[&assignment, &records]).await, fastrand::Rng::with_seed(1));
    for (name, second) in [("filter", &records), ("merge", &results)] {
        let mut refused = 0;
        for _ in 0..100 {
            let mut input = [&assignment[..], second].concat();
            let place = rng.usize(..input.len());
            input[place] = rng.choice([0, 1, 0x7f, 0x80, 0xff]).unwrap();
            let output = try_stage(name, &input).await;
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(matches!(output.status.code(), Some(0 | 1)) && !said.contains("panic"), "{place}: {said}");
            refused += u32::from(!output.status.success());
        }
        assert!(refused > 0);
    }
}
