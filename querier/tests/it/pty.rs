//! Runs the program in a real pseudo-terminal, and keeps the screen as a person would see it.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Pty {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    /// All that the terminal was sent.
    pub(crate) raw: Vec<u8>,
    _master: Box<dyn MasterPty + Send>,
}

impl Pty {
    /// Runs a line of `sh` in a folder, which is also its home.
    pub(crate) fn start(folder: &Path, [cols, rows]: [u16; 2], line: &str) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let programs = Path::new(env!("CARGO_BIN_EXE_querier")).parent().unwrap();
        let mut command = CommandBuilder::new("/bin/sh");
        command.args(["-c", line]);
        command.cwd(folder);
        command.env_clear();
        command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        command.env("HOME", folder);
        command.env("TERM", "xterm-256color");
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        let parser = vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0);
        let keyboard = pair.master.take_writer().unwrap();
        Self { child, keyboard, output, parser, raw: Vec::new(), _master: pair.master }
    }

    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub(crate) fn screen(&self) -> &vt100::Screen {
        self.parser.screen()
    }

    /// The lines of the screen, without the spaces at their ends.
    pub(crate) fn text(&self) -> String {
        self.screen().contents().lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn shows(&mut self, wanted: &str) -> &mut Self {
        self.until(wanted, |text| text.contains(wanted))
    }

    #[track_caller]
    pub(crate) fn ends_with(&mut self, wanted: &str) -> &mut Self {
        self.until(wanted, |text| text.ends_with(wanted))
    }

    #[track_caller]
    pub(crate) fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) -> &mut Self {
        let deadline = Instant::now() + PATIENCE;
        while !holds(&self.text()) {
            assert!(self.take(deadline), "the program ended with no {what:?} in:\n{}", self.text());
        }
        self
    }

    /// Waits for the program to end, and gives its exit code.
    #[track_caller]
    pub(crate) fn wait(&mut self) -> u32 {
        let deadline = Instant::now() + PATIENCE;
        while self.take(deadline) {}
        self.child.wait().unwrap().exit_code()
    }

    #[track_caller]
    fn take(&mut self, deadline: Instant) -> bool {
        let received = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        assert!(received != Err(RecvTimeoutError::Timeout), "waited in vain at:\n{}", self.text());
        let Ok(bytes) = received else { return false };
        self.parser.process(&bytes);
        self.raw.extend(bytes);
        true
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().unwrap();
        }
    }
}
