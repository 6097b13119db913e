use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use pubsub_core::backend::Fetched;
use pubsub_core::*;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::{eventually, next, numbered, settle};

/// A log whose `fetch` moves on before it returns, and so is not cancel safe.
#[derive(Default)]
struct Log {
    length: AtomicU64,
    read: AtomicU64,
    commits: Mutex<Vec<u64>>,
    refuses_commits: AtomicBool,
    taken_away: Notify,
    closed: AtomicBool,
}

struct Reader(Arc<Log>);

#[async_trait]
impl Source for Reader {
    async fn fetch(&self, room: Limit) -> Result<Option<Fetched>> {
        let from = self.0.read.load(SeqCst);
        let to = self.0.length.load(SeqCst).min(from + room.messages.min(room.bytes.div_ceil(100)) as u64);
        self.0.read.store(to, SeqCst);
        sleep(Duration::from_millis(if from == to { 500 } else { 1 })).await;
        Ok(Some((from..to).map(|n| Record::new(numbered(n)).with_position(Position::from_offset(0, n))).collect()))
    }

    async fn commit(&self, position: Position) -> Result<()> {
        if self.0.refuses_commits.load(SeqCst) {
            return Err(Error::new(ErrorKind::Unavailable, "down"));
        }
        self.0.commits.lock().push(position.offset());
        Ok(())
    }

    async fn taken_away(&self) -> Vec<u32> {
        self.0.taken_away.notified().await;
        vec![0]
    }

    async fn close(&self) -> Result<()> {
        self.0.closed.store(true, SeqCst);
        Ok(())
    }

    async fn close_at_shutdown(&self, commits: &[Position]) -> Result<()> {
        self.0.commits.lock().extend(commits.iter().map(|position| position.offset()));
        self.close().await
    }
}

fn group() -> SubscribeOptions {
    SubscribeOptions::group("g")
}

fn read(length: u64, options: SubscribeOptions) -> (Arc<Log>, BufferingSubscriber) {
    let log = Arc::new(Log { length: length.into(), ..Log::default() });
    (log.clone(), BufferingSubscriber::new(Reader(log), &options).unwrap())
}

#[tokio::test(start_paused = true)]
async fn commits_the_lowest_unsettled_position() {
    let (log, mut subscriber) = read(3, group());
    let [first, second, third] =
        [next(&mut subscriber).await, next(&mut subscriber).await, next(&mut subscriber).await];
    second.commit().await.unwrap();
    settle().await;
    assert!(log.commits.lock().is_empty());
    first.commit().await.unwrap();
    subscriber.close().await.unwrap();
    assert_eq!(*log.commits.lock(), [2]);
    assert_eq!(third.commit().await.unwrap_err().kind(), ErrorKind::Closed);
    assert!(subscriber.receive().await.unwrap().is_none() && log.closed.load(SeqCst));
}

#[tokio::test(start_paused = true)]
async fn dropping_it_stores_the_commits_and_closes_the_source() {
    let (log, mut subscriber) = read(1, group());
    next(&mut subscriber).await.commit().await.unwrap();
    drop(subscriber);
    settle().await;
    assert_eq!((log.commits.lock().clone(), log.closed.load(SeqCst)), (vec![1], true));
}

#[test]
fn a_runtime_that_shuts_down_right_after_a_commit_stores_it() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let log = runtime.block_on(async {
        let (log, mut subscriber) = read(1, group());
        next(&mut subscriber).await.commit().await.unwrap();
        log
    });
    drop(runtime);
    assert_eq!((log.commits.lock().clone(), log.closed.load(SeqCst)), (vec![1], true));
}

#[tokio::test(start_paused = true)]
async fn batches_are_settled_whole_or_apart_and_in_any_order() {
    let (log, mut subscriber) = read(9, group());
    let mut batches = Vec::new();
    for _ in 0..3 {
        batches.push(subscriber.receive_batch(3).await.unwrap().unwrap());
    }
    let [first, second, third] = <[Batch; 3]>::try_from(batches).unwrap();
    let [six, seven, eight] = <[Delivery; 3]>::try_from(Vec::from_iter(third)).unwrap();
    eight.commit().await.unwrap();
    second.fail().await.unwrap();
    settle().await;
    assert!(log.commits.lock().is_empty());
    first.commit().await.unwrap();
    settle().await;

    let again = subscriber.receive_batch(9).await.unwrap().unwrap();
    let seen: Vec<_> = again.records().iter().map(|record| (record.id(), record.attempt)).collect();
    assert_eq!(seen, [("3", 2), ("4", 2), ("5", 2)]);
    again.commit().await.unwrap();
    six.commit().await.unwrap();
    settle().await;
    assert_eq!((log.commits.lock().clone(), seven.id()), (vec![3, 7], "7"));
}

#[tokio::test(start_paused = true)]
async fn stops_reading_at_its_bounds() {
    let three = 3 * numbered(0).size();
    for options in [group().max_unsettled(3), group().max_unsettled_bytes(three)] {
        let (log, mut subscriber) = read(100, options);
        let mut held = vec![next(&mut subscriber).await, next(&mut subscriber).await, next(&mut subscriber).await];
        assert!(eventually(subscriber.receive()).await.is_none());
        assert_eq!(log.read.load(SeqCst), 3);
        held.remove(1).commit().await.unwrap();
        assert_eq!(next(&mut subscriber).await.id(), "3");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_receive_loses_nothing() {
    let (_, mut subscriber) = read(500, group().max_unsettled(7));
    let mut expected = 0;
    while expected < 500 {
        match subscriber.receive().now_or_never() {
            Some(received) => {
                let delivery = received.unwrap().unwrap();
                assert_eq!(delivery.id(), expected.to_string());
                delivery.commit().await.unwrap();
                expected += 1;
            }
            None => sleep(Duration::from_micros(300)).await,
        }
    }
}

#[tokio::test(start_paused = true)]
async fn backs_off_and_then_stores_a_dead_letter() {
    let (memory, log) = (MemoryPubSub::new(), Arc::new(Log { length: 1.into(), ..Log::default() }));
    let options = group().back_off(BackOff::new(Duration::from_secs(1), Duration::from_secs(3))).dead_letter("dead", 4);
    let mut subscriber = BufferingSubscriber::open(&memory, "t", &options, Reader(log.clone())).await.unwrap();
    let started = Instant::now();
    for (attempt, second) in [(1, 0), (2, 1), (3, 3), (4, 6)] {
        let delivery = next(&mut subscriber).await;
        assert_eq!((delivery.attempt(), started.elapsed().as_secs()), (attempt, second));
    }
    let letter = next(&mut *memory.subscriber("dead", group()).await.unwrap()).await;
    assert_eq!((letter.id(), letter.header("dead-letter-attempts")), ("0", Some("4")));
    assert!(eventually(subscriber.receive()).await.is_none());
    assert_eq!(*log.commits.lock(), [1]);
}

#[tokio::test(start_paused = true)]
async fn settles_by_id_and_sequence() {
    let (log, mut subscriber) = read(2, group());
    assert_eq!(subscriber.receive_message().await.unwrap().unwrap().id(), "0");
    let held = next(&mut subscriber).await;
    subscriber.commit("1", 0).await.unwrap();
    drop(held);
    subscriber.commit("0", 9).await.unwrap();
    subscriber.fail("0", 0).await.unwrap();
    assert_eq!(subscriber.receive_message().await.unwrap().unwrap().id(), "0");
    subscriber.commit("0", 0).await.unwrap();
    assert!(eventually(subscriber.receive()).await.is_none());
    assert_eq!(*log.commits.lock(), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_commit_is_reported_and_tried_again() {
    let (log, mut subscriber) = read(2, group().confirm_commits(true));
    log.refuses_commits.store(true, SeqCst);
    assert_eq!(next(&mut subscriber).await.commit().await.unwrap_err().to_string(), "down");
    log.refuses_commits.store(false, SeqCst);
    settle().await;
    assert_eq!(*log.commits.lock(), [1]);

    let (log, mut subscriber) = read(1, group());
    log.refuses_commits.store(true, SeqCst);
    next(&mut subscriber).await.commit().await.unwrap();
    assert_eq!(subscriber.close().await.unwrap_err().to_string(), "down");
}

#[tokio::test(start_paused = true)]
async fn a_partition_taken_away_is_let_go_even_at_the_bound() {
    let (log, mut subscriber) = read(2, group().max_unsettled(2));
    let batch = subscriber.receive_batch(10).await.unwrap().unwrap();
    log.taken_away.notify_one();
    assert_eq!(subscriber.receive_batch(10).await.unwrap().unwrap().events(), [Event::TakenAway { partition: 0 }]);
    let mut deliveries = batch.into_iter();
    deliveries.next().unwrap().commit().await.unwrap();
    deliveries.next().unwrap().fail().await.unwrap();
    assert!(eventually(subscriber.receive()).await.is_none());
    assert!(log.commits.lock().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_queues_delivery_is_settled_once_however_it_ends() {
    use pubsub_core::backend::Outcome;

    let outcomes = Arc::new(Mutex::new(Vec::new()));
    let delivery = || {
        let outcomes = outcomes.clone();
        Delivery::new(Record::new(numbered(0)), |outcome| async move {
            sleep(Duration::from_millis(1)).await;
            outcomes.lock().push(outcome);
            Ok(())
        })
    };
    assert!(delivery().commit().now_or_never().is_none());
    settle().await;
    drop(Batch::from_iter([delivery()]));
    settle().await;
    assert_eq!(*outcomes.lock(), [Outcome::Commit, Outcome::Fail { delay: None }]);
}

#[test]
fn a_runtime_that_shuts_down_does_not_pass_for_the_end_of_the_topic() {
    struct Quiet;
    #[pubsub_core::async_trait]
    impl Source for Quiet {
        async fn fetch(&self, _room: Limit) -> Result<Option<Fetched>> {
            std::future::pending().await
        }
    }
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let open = async { BufferingSubscriber::new(Quiet, &SubscribeOptions::group("readers")).unwrap() };
    let mut subscriber = runtime().block_on(open);
    assert_eq!(runtime().block_on(subscriber.receive()).unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(runtime().block_on(subscriber.receive()).unwrap().is_none());
}

#[test]
fn a_receiver_that_is_waiting_elsewhere_hears_that_the_runtime_has_shut_down() {
    for options in [group(), SubscribeOptions::broadcast()] {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (_, mut subscriber) = runtime.block_on(async { read(0, options) });
        let mut receiving = subscriber.receive();
        assert!(receiving.as_mut().now_or_never().is_none());
        drop(runtime);
        assert_eq!(receiving.now_or_never().expect("it is woken").unwrap_err().kind(), ErrorKind::Unavailable);
    }
}
