//! The client of `/v1/queries`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::BytesMut;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cli::Failure;
use crate::{Clip, Meta, Signal};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A server that is alive sends something every 15 s.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Http {
    client: reqwest::Client,
    base: Url,
    token: Option<String>,
}

pub(super) struct HttpAnswer {
    pub(super) id: String,
    /// `None` once the last clip has come.
    response: Option<Response>,
    first: Option<Clip>,
    sequence: u64,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line feed.
    searched: usize,
}

#[derive(Deserialize)]
struct Refused {
    error: Reason,
}

#[derive(Deserialize)]
struct Reason {
    message: String,
    rendered: Option<String>,
}

#[derive(Deserialize)]
struct ClipLine<'a> {
    id: String,
    sequence: u64,
    signal: Option<Signal>,
    /// As they were spelt, so that numbers keep their digits.
    #[serde(borrow)]
    records: Vec<&'a RawValue>,
    meta: Meta,
}

impl Http {
    pub(super) fn new(url: &str, token: Option<String>, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        let whole = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let base = Url::parse(&whole).context("--server is no URL")?;
        ensure!(
            matches!(base.scheme(), "http" | "https"),
            "--server takes an http or https URL; a broker's is --pubsub"
        );
        ensure!(
            base.query().is_none() && !base.authority().contains('@'),
            "--server takes a host, a port and a path; give a token with --token-file or QUERIER_TOKEN"
        );
        let client = pubsub_rest::http_client(&base, ca_file)?.connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Self { client, base, token })
    }

    pub(super) async fn submit(&self, sql: &str) -> Result<HttpAnswer, Failure> {
        let response = self.send(self.request(Method::POST, &[]).body(sql.to_owned())).await?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let (id, first, sequence, buffer, searched) = Default::default();
        let mut answer = HttpAnswer { id, response: Some(response), first, sequence, buffer, searched };
        let first = answer.receive().await.with_context(|| format!("{} did not acknowledge the query", self.base))?;
        (answer.id, answer.first) = (first.id.clone(), Some(first));
        Ok(answer)
    }

    pub(super) async fn kill(&self, id: &str) -> Result<(), Failure> {
        let response = self.send(self.request(Method::DELETE, &[id])).await?;
        if response.status().is_success() || response.status() == StatusCode::NOT_FOUND {
            return Ok(());
        }
        Err(self.refusal(response).await)
    }

    fn request(&self, method: Method, rest: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["v1", "queries"]).extend(rest);
        }
        self.token.iter().fold(self.client.request(method, url), RequestBuilder::bearer_auth)
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        in_time(request.send())
            .await
            .map_err(|cause| anyhow!("no answer from {}: {cause}; is `querier serve` running there?", self.base))
    }

    async fn refusal(&self, response: Response) -> Failure {
        let status = response.status();
        let Ok(Refused { error }) = in_time(response.json()).await else {
            return anyhow!("{} answered {status}, and not as querier does", self.base).into();
        };
        let reason = error.rendered.unwrap_or(error.message);
        match status {
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::PAYLOAD_TOO_LARGE => Failure::usage(reason),
            StatusCode::UNAUTHORIZED => {
                anyhow!("{} needs its token; give it with --token-file or QUERIER_TOKEN", self.base).into()
            }
            _ => anyhow!(reason).into(),
        }
    }
}

impl HttpAnswer {
    pub(super) async fn next_clip(&mut self) -> Option<Clip> {
        if self.first.is_some() {
            return self.first.take();
        }
        self.response.as_ref()?;
        Some(self.receive().await.unwrap_or_else(|cause| {
            self.response = None;
            let mut clip = Clip::default();
            (clip.id, clip.sequence, clip.signal) = (self.id.clone(), self.sequence, Some(Signal::Fail));
            clip.meta.partial = true;
            clip.meta.errors.push(format!("the connection to the server was lost: {cause}"));
            clip
        }))
    }

    async fn receive(&mut self) -> anyhow::Result<Clip> {
        let line = loop {
            if let Some(feed) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                break self.buffer.split_to(std::mem::take(&mut self.searched) + feed + 1);
            }
            self.searched = self.buffer.len();
            let chunk = in_time(self.response.as_mut().context("it has ended")?.chunk()).await?;
            self.buffer.extend_from_slice(&chunk.context("it ended before the last clip")?);
        };
        let ClipLine { id, sequence, signal, records, meta } = serde_json::from_slice(&line)?;
        let mut rows = Vec::with_capacity(line.len());
        for row in records {
            rows.extend_from_slice(row.get().as_bytes());
            rows.push(b'\n');
        }
        let mut clip = Clip::default();
        (clip.id, clip.sequence, clip.signal, clip.records, clip.meta) = (id, sequence, signal, rows.into(), meta);
        self.sequence = sequence + 1;
        self.response.take_if(|_| clip.is_last());
        Ok(clip)
    }
}

/// Gives up after a silence, and of an error keeps the cause at the bottom, which is the one that says something.
async fn in_time<T>(exchange: impl Future<Output = reqwest::Result<T>>) -> anyhow::Result<T> {
    let outcome =
        tokio::time::timeout(SILENCE, exchange).await.map_err(|_| anyhow!("it was silent for {SILENCE:?}"))?;
    outcome.map_err(|error| anyhow!("{}", anyhow::Error::new(error).root_cause()))
}
