//! A real `redis-server` on loopback. It writes its file before each answer, which is enough to outlive SIGKILL.

use std::io::{Error, Result};
use std::net::TcpListener;
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, copy, sink};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

/// It is killed when dropped.
pub(crate) struct RedisServer {
    pub process: Mutex<Option<Child>>,
    port: u16,
    directory: TempDir,
}

impl RedisServer {
    pub(crate) async fn start() -> Result<Self> {
        let mut attempts_left = 5;
        loop {
            let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
            let server = Self { process: Mutex::default(), port, directory: TempDir::new()? };
            // Another test may have taken the port meanwhile.
            match server.launch().await {
                Err(_) if attempts_left > 0 => attempts_left -= 1,
                launched => return launched.map(|()| server),
            }
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs the process, and returns once it serves.
    pub(crate) async fn launch(&self) -> Result<()> {
        let mut process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &self.port.to_string()])
            .args(["--appendonly", "yes", "--appendfsync", "no", "--save", ""])
            .current_dir(self.directory.path())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Error::other(format!("cannot run redis-server; is it installed? {error}")))?;
        let mut output = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut log = String::new();
        while !log.contains("Ready to accept connections") {
            if output.read_line(&mut log).await? == 0 {
                return Err(Error::other(format!("redis-server ended:\n{log}")));
            }
        }
        tokio::spawn(async move { copy(&mut output, &mut sink()).await });
        *self.process.lock().await = Some(process);
        Ok(())
    }
}
