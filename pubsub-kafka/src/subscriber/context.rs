//! What librdkafka tells a consumer in callbacks, kept until the pump's poll has returned.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use crate::health::{Health, code_of};

pub(super) type Client = BaseConsumer<Context>;

#[derive(Default)]
pub(super) struct Context {
    pub health: Health,
    notices: Mutex<VecDeque<Notice>>,
    /// Spares the pump a lock for each message.
    has_notices: AtomicBool,
    is_leaving: AtomicBool,
}

pub(super) enum Notice {
    /// The group waits for its [`answer`](Rebalance::answer).
    Rebalance(Rebalance),
    /// Some partition's offset was out of range, and it goes on from its earliest.
    Reset,
    CommitFailed(Code),
}

pub(super) struct Rebalance {
    pub is_assignment: bool,
    list: TopicPartitionList,
}

impl Rebalance {
    pub(super) fn partitions(&self) -> Vec<u32> {
        self.list.elements().iter().map(|entry| entry.partition().cast_unsigned()).collect()
    }

    /// Starts reading the partitions at the group's offsets, or stops reading them.
    pub(super) fn answer(&self, client: &Client) -> KafkaResult<()> {
        match (client.rebalance_protocol(), self.is_assignment) {
            (RebalanceProtocol::Cooperative, true) => client.incremental_assign(&self.list),
            (RebalanceProtocol::Cooperative, false) => client.incremental_unassign(&self.list),
            (_, true) => client.assign(&self.list),
            (_, false) => client.unassign(),
        }
    }
}

impl Context {
    pub(super) fn next_notice(&self) -> Option<Notice> {
        if !self.has_notices.load(Ordering::Relaxed) {
            return None;
        }
        let mut notices = self.notices.lock();
        self.has_notices.store(notices.len() > 1, Ordering::Relaxed);
        notices.pop_front()
    }

    fn note(&self, notice: Notice) {
        let mut notices = self.notices.lock();
        notices.push_back(notice);
        self.has_notices.store(true, Ordering::Relaxed);
    }

    /// Answers every rebalance at once from now on: dropping the client waits for that.
    pub(super) fn leave(&self, client: &Client) {
        self.is_leaving.store(true, Ordering::Relaxed);
        while let Some(notice) = self.next_notice() {
            if let Notice::Rebalance(rebalance) = notice {
                let _ = rebalance.answer(client);
            }
        }
    }
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // This warning is the only sign of a reset. With `auto.offset.reset=error` the partition would stop instead,
        // and only a new assignment can start it again.
        if facility == "OFFSET" && matches!(level, RDKafkaLogLevel::Warning) {
            self.note(Notice::Reset);
        }
        self.health.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.health.error(error, reason);
    }
}

impl ConsumerContext for Context {
    fn rebalance(&self, client: &Client, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let is_assignment = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        self.note(Notice::Rebalance(Rebalance { is_assignment, list: list.clone() }));
        if self.is_leaving.load(Ordering::Relaxed) {
            self.leave(client);
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, _offsets: &TopicPartitionList) {
        if let Err(error) = result {
            self.note(Notice::CommitFailed(code_of(&error)));
        }
    }
}
