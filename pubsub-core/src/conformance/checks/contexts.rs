//! The two sides of a service, message by message.

use futures::future::try_join_all;

use super::prelude::*;
use crate::conformance::reader::Reader;
use crate::conformance::writer::Writer;
use crate::{Context, Service, Signal};

pub(super) const CHECKS: &[Check] = &[
    check!(result_reaches_its_submitter, "A result reaches the submitter that asked, and no other."),
    check!(one_topic_carries_both_ways, "With queries and results on one topic, each side gets only its own."),
    check!(submitters_can_be_sharded, "A sharded submitter gets its results from its own partition."),
    check!(query_can_go_to_every_processor, "Without a group, every processor gets each query."),
    check!(signals_pass_unsettled_queries, "A signal reaches every processor, even one at its bound of queries."),
];

async fn result_reaches_its_submitter(lab: Lab) -> Step {
    ensure_routed(&lab, |service, _| service).await.map(drop)
}

async fn one_topic_carries_both_ways(lab: Lab) -> Step {
    lab.needs_signals()?;
    ensure_routed(&lab, |service, _| service.single_topic(&lab.topic)).await.map(drop)
}

async fn submitters_can_be_sharded(lab: Lab) -> Step {
    lab.needs_signals()?;
    lab.needs(Capability::Partitions).await?;
    lab.needs(Capability::Broadcast).await?;
    let results = lab.beside("-results");
    results.writer().await?;
    let count = lab.call("counting partitions", lab.pubsub.partitions(&results.topic)).await?;
    let found = ensure_routed(&lab, |service, submitter| service.shard(submitter % count)).await?;
    let expected: Vec<_> = (0..3).map(|submitter| Some(submitter % count)).collect();
    ensure!(found == expected, "results for the shards {expected:?} came from the partitions {found:?}");
    Ok(())
}

/// Three submitters ask, twice over. Gives the partition in which each found its result.
async fn ensure_routed(lab: &Lab, set_up: impl Fn(Service, u32) -> Service) -> Step<Vec<Option<u32>>> {
    let (results, mut queries) = side(lab, set_up(lab.service().await?, 0), Context::QueryProcessing).await?;
    let mut submitters = Vec::new();
    for number in 0..3 {
        submitters.push(side(lab, set_up(lab.service().await?, number), Context::QuerySubmission).await?);
    }
    let mut partitions = Vec::new();
    // A result that went astray in the first round would be the first to arrive in the second.
    for round in 0..2 {
        partitions.clear();
        for (number, (submissions, answers)) in submitters.iter_mut().enumerate() {
            let id = format!("query-{round}-of-submitter-{number}");
            submissions.send(&PubSubMessage::new(&id, "ping")).await?;
            let query = queries.next().await.map_err(|stop| stop.noting(format!("the processor awaited {id:?}")))?;
            ensure!(query.id() == id && query.content() == "ping", "for {id:?} the processor got {query:?}");
            results.send(&query.reply("pong").with_signal(Signal::Complete)).await?;
            queries.commit(query).await?;

            let result = answers.next().await.map_err(|stop| stop.noting(format!("{id:?} had been answered")))?;
            let is_answer = result.content() == "pong" && result.signal() == Some(Signal::Complete);
            ensure!(result.id() == id && is_answer, "for {id:?} its submitter got {result:?}");
            partitions.push(result.partition());
            answers.commit(result).await?;
        }
    }
    Ok(partitions)
}

async fn query_can_go_to_every_processor(lab: Lab) -> Step {
    lab.needs_signals()?;
    let open = |_| async { side(&lab, lab.service().await?.every_processor(), Context::QueryProcessing).await };
    let processors = try_join_all((0..2).map(open)).await?;
    let (submissions, _results) = side(&lab, lab.service().await?, Context::QuerySubmission).await?;
    let sent = spread("query", 8, 8);
    submissions.send_all(&sent).await?;
    for (_results, mut queries) in processors {
        queries.drain(&sent).await?;
    }
    Ok(())
}

async fn signals_pass_unsettled_queries(lab: Lab) -> Step {
    lab.needs_signals()?;
    let (_results, mut busy) = side(&lab, lab.service().await?.max_waiting(1), Context::QueryProcessing).await?;
    let (submissions, _answers) = side(&lab, lab.service().await?, Context::QuerySubmission).await?;
    submissions.send_all(&series("query", 5)).await?;
    let mut held = vec![busy.next().await?];
    let (_results, other) = side(&lab, lab.service().await?, Context::QueryProcessing).await?;

    submissions.send(&message("kill").with_signal(Signal::Kill)).await?;
    for (who, mut processor) in [("the busy", busy), ("the other", other)] {
        while held.last().is_none_or(|last| last.signal() != Some(Signal::Kill)) {
            held.push(processor.next().await.map_err(|stop| stop.noting(format!("{who} processor awaited KILL")))?);
        }
        held.clear();
    }
    Ok(())
}

pub(super) async fn side(lab: &Lab, service: Service, context: Context) -> Step<(Writer, Reader)> {
    let (publisher, subscriber) = lab.call(&format!("opening {context:?}"), service.context(context)).await?;
    Ok((Writer::new(lab.clone(), publisher), Reader::new(lab.clone(), subscriber)))
}
