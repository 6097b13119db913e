//! A request's life in the backend, from its text to its last clip.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use pubsub_connect::Responder;
use querier_engine::Script;

use super::outlet::Outlet;
use super::running::Next;
use super::transient::Transient;
use super::{Shared, listing};
use crate::wire::{self, OPEN};
use crate::{Clip, Error, Result, Signal};

enum Answer {
    /// All of it, at once.
    Whole(Clip),
    /// A query, and what the commands before it have to say.
    Running(Transient, Vec<String>),
}

pub(super) async fn answer(
    shared: Arc<Shared>,
    sql: String,
    responder: Responder<Bytes>,
) -> pubsub_connect::Result<()> {
    let mut outlet = Outlet::new(&responder);
    let answer = match responder.query().header(OPEN) {
        Some(stream) => Box::pin(open(&shared, stream)).await,
        None => Box::pin(begin(&shared, sql, responder.id(), &outlet)).await,
    };
    let mut first = wire::signal(Signal::Acknowledge, None);
    let query = match answer {
        Err(error) => return outlet.refuse(&error).await,
        Ok(Answer::Whole(mut clip)) => {
            clip.signal = Some(Signal::Complete);
            return outlet.send(vec![first, clip]).await;
        }
        Ok(Answer::Running(query, notices)) => {
            first.meta.notices = notices;
            query
        }
    };
    outlet.send(vec![first]).await?;
    let (query, rows, context) = (&query.about.running, &query.about.rows, &shared.context);
    loop {
        match query.poll(context).await {
            Next::Send(clips) if clips.last().is_some_and(Clip::is_last) => return outlet.send(clips).await,
            Next::Send(clips) => {
                let given = clips.iter().map(|clip| memchr::memchr_iter(b'\n', &clip.records).count() as u64);
                rows.fetch_add(given.sum(), Relaxed);
                outlet.send(clips).await?;
            }
            Next::WaitUntil(deadline) => {
                let wait = deadline.map(|deadline| deadline.duration_since(context.now()).unwrap_or_default());
                tokio::select! {
                    () = query.changed.notified() => {}
                    () = async { tokio::time::sleep(wait.unwrap_or_default()).await }, if wait.is_some() => {}
                    () = responder.shutting_down() => query.kill("the backend is shutting down"),
                }
            }
        }
    }
}

/// Tells another node where to publish a stream's records.
async fn open(shared: &Arc<Shared>, name: &str) -> Result<Answer> {
    let entry = shared.posted(name).await?;
    let opened = wire::Opened { route: entry.remote_route().await?, is_durable: entry.is_durable() };
    listing::rows(&[opened]).map(Answer::Whole)
}

async fn begin(shared: &Arc<Shared>, sql: String, id: &str, outlet: &Outlet<'_>) -> Result<Answer> {
    let parse = || match shared.context.options.planned.get(&sql) {
        Some(query) if shared.catalog.get().is_none() && querier_engine::Plan::of(query).command().is_none() => {
            Ok(Script::of(query.clone()))
        }
        _ => Script::parse(&sql, &shared.registry.declared().current),
    };
    let (mut script, mut done) = (parse()?, Vec::new());
    if let Some(question) = &script.question {
        outlet.check(question).map_err(|mistake| question.place(mistake, &sql))?;
    }
    if !script.commands.is_empty() {
        done = shared.catalog().await?.execute(shared, id, sql.clone(), script).await?;
        // The commands may have changed what the question means.
        script = parse()?;
    }
    let Some(question) = &script.question else { return listing::outcomes(&done).map(Answer::Whole) };
    let notices = done.into_iter().flat_map(|outcome| [outcome.result].into_iter().chain(outcome.notices)).collect();
    let answer = match listing::answer(shared, question).await {
        Ok(Some(mut clip)) => {
            clip.meta.notices.splice(..0, notices);
            Ok(Answer::Whole(clip))
        }
        Ok(None) => Transient::start(shared, id, question).await.map(|query| Answer::Running(query, notices)),
        Err(error) => Err(error),
    };
    answer.map_err(|error| if let Error::Sql(mistake) = error { question.place(mistake, &sql).into() } else { error })
}
