//! Runs the built program as a user would.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

/// What a run gave.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

pub(crate) fn querier_run(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_querier"));
    command.arg("run").args(args);
    command
}

pub(crate) fn spawn(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Runs a command to its end, with this on its standard input.
pub(crate) fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let (mut child, input) = (spawn(command), input.as_ref());
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // The program may end before it has read everything.
        scope.spawn(move || stdin.write_all(input));
        wait(child)
    })
}

pub(crate) fn run(args: &[&str], input: impl AsRef<[u8]>) -> Ran {
    feed(&mut querier_run(args), input)
}

pub(crate) fn wait(child: Child) -> Ran {
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code(), out, err }
}

impl Ran {
    #[track_caller]
    pub(crate) fn says(&self, code: i32, texts: &[&str]) -> &Self {
        assert!(self.code == Some(code) && texts.iter().all(|text| self.err.contains(text)), "{texts:?} in {self:?}");
        self
    }
}

/// A run whose input stays open.
pub(crate) struct Live {
    pub(crate) child: Child,
    pub(crate) stdin: ChildStdin,
    pub(crate) stdout: BufReader<ChildStdout>,
}

impl Live {
    pub(crate) fn start(args: &[&str]) -> Self {
        let mut child = spawn(&mut querier_run(args));
        Self { stdin: child.stdin.take().unwrap(), stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub(crate) fn write(&mut self, line: &str) {
        self.stdin.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub(crate) fn read(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.stdout.read_line(&mut line).unwrap(), 0, "the output has ended");
        line.trim_end().to_owned()
    }
}

/// Adds to a file, which is created if there is none.
pub(crate) fn append(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
    std::fs::File::options().create(true).append(true).open(path).unwrap().write_all(bytes.as_ref()).unwrap();
}

/// A folder with these files.
pub(crate) fn folder(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        append(path, text);
    }
    folder
}
