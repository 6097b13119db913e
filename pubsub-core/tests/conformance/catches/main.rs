//! The kit catches PubSubs that are broken on purpose, and says what went wrong.
//!
//! Tokio's clock is paused, so that waiting in vain for a lost message takes no time.

mod flawed;

use pubsub_core::conformance::{Check, Verdict};

use crate::flawed::{Flaw, Flawed};

async fn verdict(flaw: Flaw, name: &str) -> Verdict {
    let mut matching = Check::all().filter(|check| check.name().contains(name));
    let (Some(check), None) = (matching.next(), matching.next()) else { panic!("{name:?} must name one check") };
    check.run(Flawed::new(flaw)).await
}

/// Each line is a test: the flaw, the check that must catch it, and a part of the evidence that it must give.
macro_rules! catches {
    ($($test:ident: $flaw:ident, $check:literal, $evidence:literal;)+) => {$(
        #[tokio::test(start_paused = true)]
        async fn $test() {
            match verdict(Flaw::$flaw, $check).await {
                Verdict::Broken(evidence) => assert!(evidence.contains($evidence), "the evidence is: {evidence}"),
                other => panic!("the verdict is {other:?}"),
            }
        }
    )+};
}

catches! {
    one_dropped_message: DropsOne, "b01", r#"["m-77"] did not arrive"#;
    one_repeated_message: RepeatsOne, "b01", r#"["m-77"] arrived more than once"#;
    confirming_before_storing: ConfirmsEarly, "b02", r#"["m-0"] did not arrive"#;
    mixed_topics: MixesTopics, "b03", "arrived, and should not have";
    a_batch_that_waits_to_fill: FillsBatches, "b06_batch_is", "still receiving a batch";
    slow_polling: PollsSlowly, "b07", "five lone messages took";
    lost_commits: IgnoresCommits, "b09", r#"["committed-0", "committed-1""#;
    lost_last_commits: IgnoresCommits, "b40", "earlier rounds had been committed";
    an_ignored_delay: IgnoresDelays, "b11", "and not 40ms";
    committing_on_delivery: CommitsEarly, "b12", r#"["unsettled"] did not arrive"#;
    committing_all_before: CommitsAllBefore, "b12", r#"["unsettled"] did not arrive"#;
    committing_what_is_dropped: CommitsFailures, "b14", "it had been dropped";
    committing_what_failed: CommitsFailures, "b10", r#"["failing"] did not arrive"#;
    lost_dead_letters: LosesDeadLetters, "b18_dead_letter_after", "as a dead letter";
    a_reordered_key: ReversesBatches, "b19", r#""batch-249" arrived ahead of "batch-246""#;
    a_key_with_two_members: HidesKeys, "b20", "while the other held";
    a_key_in_two_partitions: HidesKeys, "b23_key", "with its key, in";
    members_that_do_not_share: SplitsGroups, "b24", "two members got 400 deliveries of 200 messages";
    groups_that_share: MergesGroups, "b25", "did not arrive";
    a_late_start: SubscribesLazily, "b33", r#"["group-0-0", "#;
    a_forgotten_group: SplitsGroups, "b34", "arrived, and should not have";
    a_hidden_gap: HidesGaps, "b37", "and no gap";
    a_hold_that_stays_put: HoldsStayPut, "hold_moves_only_forward", "arrived, and should not have";
    a_group_that_stays: IgnoresReleases, "release_deletes", "arrived, and should not have";
    committing_on_close: CommitsOnClose, "b39", r#"["m-0", "m-1"] did not arrive"#;
    sending_after_close: NeverCloses, "b41", "sending after close should fail as Closed, and succeeded";
    a_lost_cancelled_receive: LosesCancelledReceives, "b43", r#"["m-0", "#;
    a_leaked_task: LeaksTasks, "b45_cycles", "the number of tasks";
    too_many_unsettled: IgnoresBounds, "b46", "although 5 of at most 5 were unsettled";
    too_many_bytes: IgnoresBounds, "b47", "were unsettled, with a bound of";
    payloads_taken_as_text: TakesPayloadsAsText, "b51", r#""every-byte" changed"#;
    headers_in_lower_case: LowersHeaders, "b52", r#""case" changed"#;
    a_quiet_downgrade: AcceptsUndeclared, "b56_undeclared", "should fail as Unsupported, and succeeded";
    a_skip_that_is_not_refused: AcceptsUndeclared, "b36_start_at_a_time", "which is not declared";
    a_send_to_a_dead_broker: ForgetsInCrashes, "b58", "confirmed by a dead broker";
    forgetting_in_a_crash: ForgetsInCrashes, "b59_messages_outlive_a_crash", r#"["unsettled-0", "#;
    a_lost_kill: DropsKills, "dropping_replies_kills", "until KILL has cancelled it";
    lost_heartbeats: DropsHeartbeats, "heartbeats_keep_the_lease", "in place of COMPLETE";
    a_lost_reply: DropsOne, "replies_come_in_order", "in place of reply 76";
}

#[tokio::test(start_paused = true)]
async fn without_a_flaw_the_wrapper_breaks_nothing() {
    for check in Check::all().filter(|check| !check.name().starts_with("faults::")) {
        assert_eq!(check.run(Flawed::new(Flaw::None)).await, Verdict::Kept, "{}", check.name());
    }
}

#[tokio::test(start_paused = true)]
async fn a_skip_says_why() {
    let skipped = |reason: &str| Verdict::Skipped(reason.into());
    assert_eq!(verdict(Flaw::None, "b59_messages_outlive_a").await, skipped("it does not declare durability"));
    assert_eq!(verdict(Flaw::None, "b60").await, skipped("the harness cannot make a topic fail for good"));
}
