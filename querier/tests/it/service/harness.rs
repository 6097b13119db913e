//! A `querier serve` process, and what a test does to it.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Body, Method, RequestBuilder, Response};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use crate::program::Ran;

/// The program, in this folder, with no settings from the environment. Spaces part the arguments.
pub(crate) fn querier(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_querier"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"QUERIER_")) {
        command.env_remove(name);
    }
    command.args(arguments.split_whitespace()).current_dir(folder).env("XDG_CONFIG_HOME", folder).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Waits for a process to end.
pub(crate) async fn ran(child: Child) -> Ran {
    let output = in_time(child.wait_with_output()).await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code(), out, err }
}

pub(crate) async fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id().unwrap());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
}

pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(180), work).await.expect("it stalled")
}

/// Asks again and again, until there is an answer.
pub(crate) async fn eventually<T>(mut ask: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(async {
        loop {
            match ask().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    })
    .await
}

/// A server. Dropping it kills it, and shows its log if the test has failed.
pub(crate) struct Node {
    pub(crate) url: String,
    /// Its working folder, which holds its data folder.
    pub(crate) folder: Arc<TempDir>,
    pub(crate) process: Child,
    command: Command,
    log: watch::Receiver<String>,
    client: reqwest::Client,
}

impl Node {
    /// Starts one on a free port, in a folder of its own. Spaces part the flags.
    pub(crate) async fn start(flags: &str) -> Self {
        Self::start_in(Arc::new(tempfile::tempdir().unwrap()), flags, &[]).await
    }

    pub(crate) async fn start_in(folder: Arc<TempDir>, flags: &str, environment: &[(&str, &str)]) -> Self {
        // A loaded machine can stall a process for longer than the default.
        let mut command = querier(folder.path(), &format!("serve --listen 127.0.0.1:0 {flags}"));
        command.env("QUERIER_ACCEPT_TIMEOUT", "60s").envs(environment.iter().copied());
        let (process, log, url) = launch(&mut command).await;
        let certificate = Some(folder.path().join("cert.pem")).filter(|path| path.exists());
        let client = pubsub_rest::http_client(&url.parse().unwrap(), certificate.as_deref()).unwrap();
        // A test that blocks its runtime would not notice that the server has closed an idle connection.
        let client = client.pool_max_idle_per_host(0).build().unwrap();
        Self { url, folder, process, command, log, client }
    }

    /// By SIGKILL.
    pub(crate) async fn kill(&mut self) {
        self.process.kill().await.unwrap();
    }

    /// By SIGTERM.
    pub(crate) async fn stop(&mut self) -> ExitStatus {
        signal(&self.process, "TERM").await;
        in_time(self.process.wait()).await.unwrap()
    }

    /// Starts it again with the same flags and folder, on another port. If it still runs, it is killed first.
    pub(crate) async fn restart(&mut self) {
        self.kill().await;
        (self.process, self.log, self.url) = launch(&mut self.command).await;
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Waits until it has logged this.
    pub(crate) async fn logs(&self, text: &str) {
        in_time(self.log.clone().wait_for(|log| log.contains(text))).await.expect("the log has ended");
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub(crate) async fn try_post(&self, stream: &str, records: impl Into<Body>) -> Reply {
        Reply::to(self.request(Method::POST, &format!("/v1/streams/{stream}/records")).body(records)).await
    }

    /// Posts records that are all good, and gives their number. With none it only creates the stream.
    pub(crate) async fn post(&self, stream: &str, records: impl Into<Body>) -> u64 {
        let receipt = self.try_post(stream, records).await.is(200);
        assert_eq!(receipt["rejected"], 0, "{receipt}");
        receipt["accepted"].as_u64().unwrap()
    }

    pub(crate) fn submission(&self, sql: &str) -> RequestBuilder {
        self.request(Method::POST, "/v1/queries").body(sql.to_owned())
    }

    /// Starts a query, and takes its acknowledgement.
    pub(crate) async fn query(&self, sql: &str) -> Answer {
        let response = in_time(self.submission(sql).send()).await.unwrap();
        assert!(response.status() == 200, "{sql}: {:?}", response.text().await);
        let mut answer = Answer { id: String::new(), response, unread: Vec::new(), sequence: 0 };
        let first = answer.clip().await.unwrap();
        assert_eq!(first["signal"], "ACKNOWLEDGE", "{first}");
        answer
    }

    /// The rows of statements that end by themselves.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<Value> {
        self.query(sql).await.rows().await
    }

    /// Waits until exactly these queries run.
    pub(crate) async fn runs_only(&self, ids: &[&str]) {
        let is_so = |listed: &Vec<Value>| {
            listed.len() == ids.len() && ids.iter().all(|id| listed.iter().any(|query| query["id"] == *id))
        };
        eventually(async || self.get("/v1/queries").await.json().as_array().is_some_and(is_so).then_some(())).await;
    }
}

async fn launch(command: &mut Command) -> (Child, watch::Receiver<String>, String) {
    let mut process = command.spawn().unwrap();
    let mut lines = BufReader::new(process.stderr.take().unwrap()).lines();
    let (logged, mut log) = watch::channel(String::new());
    tokio::spawn(async move {
        while let Ok(Some(line)) = lines.next_line().await {
            logged.send_modify(|log| *log += &format!("{line}\n"));
        }
    });
    let _ = in_time(log.wait_for(|log| log.contains("listening on "))).await;
    let text = log.borrow().clone();
    let url = text.split_once("listening on ").and_then(|(_, rest)| rest.lines().next());
    (process, log, url.unwrap_or_else(|| panic!("it did not start: {text}")).to_owned())
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?} logged:\n{}", self.command.as_std().get_args(), *self.log.borrow());
        }
    }
}

/// A whole response.
#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) body: String,
}

impl Reply {
    pub(crate) async fn to(request: RequestBuilder) -> Self {
        let response = in_time(request.send()).await.unwrap();
        Self { status: response.status().as_u16(), body: in_time(response.text()).await.unwrap() }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("no JSON: {self:?}"))
    }

    #[track_caller]
    pub(crate) fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.json()
    }

    /// Checks that it is an error in the one shape, whose message has this text, and gives the error.
    #[track_caller]
    pub(crate) fn refuses(&self, status: u16, text: &str) -> Value {
        let error = self.is(status)["error"].take();
        assert!(error["kind"].is_string() && error["message"].as_str().unwrap().contains(text), "{text:?} in {error}");
        error
    }
}

/// The clips of a running query. Dropping it hangs up.
pub(crate) struct Answer {
    pub(crate) id: String,
    response: Response,
    unread: Vec<u8>,
    sequence: u64,
}

impl Answer {
    /// The next clip, which must be this query's next; `None` once the response has ended as it should.
    pub(crate) async fn clip(&mut self) -> Option<Value> {
        let mut searched = 0;
        let line: Vec<u8> = in_time(async {
            loop {
                if let Some(feed) = memchr::memchr(b'\n', &self.unread[searched..]) {
                    return Some(self.unread.drain(..=searched + feed).collect());
                }
                searched = self.unread.len();
                self.unread.extend_from_slice(&self.response.chunk().await.unwrap()?);
            }
        })
        .await?;
        let clip: Value = serde_json::from_slice(&line).unwrap();
        if self.sequence == 0 {
            self.id = clip["id"].as_str().unwrap().to_owned();
        }
        assert!(clip["id"] == self.id && clip["sequence"] == self.sequence, "{clip}");
        self.sequence += 1;
        Some(clip)
    }

    /// The next clip that has rows.
    pub(crate) async fn news(&mut self) -> Value {
        loop {
            let clip = self.clip().await.expect("the query has ended");
            if !records(&clip).is_empty() {
                return clip;
            }
            assert!(clip["signal"].is_null(), "{clip}");
        }
    }

    /// The remaining rows, and the one last clip.
    pub(crate) async fn end(mut self) -> (Vec<Value>, Value) {
        let mut rows = Vec::new();
        loop {
            let clip = self.clip().await.expect("there was no last clip");
            rows.extend_from_slice(records(&clip));
            if !clip["signal"].is_null() {
                assert_eq!(self.clip().await, None);
                return (rows, clip);
            }
        }
    }

    /// The remaining rows of a query that completes with its whole answer.
    pub(crate) async fn rows(self) -> Vec<Value> {
        let (rows, last) = self.end().await;
        assert!(
            last["signal"] == "COMPLETE" && last["meta"]["partial"] == false,
            "{} {}",
            last["signal"],
            last["meta"]
        );
        rows
    }
}

pub(crate) fn records(clip: &Value) -> &[Value] {
    clip["records"].as_array().unwrap()
}

/// The records `{"n": …}`, as JSON Lines.
pub(crate) fn numbers(range: std::ops::Range<u64>) -> String {
    range.map(|n| format!("{{\"n\":{n}}}\n")).collect()
}
