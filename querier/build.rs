//! Bundles the console, if that feature is on. It works on a copy in `OUT_DIR`, and leaves the sources as they are.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

const LOCK: &str = "package-lock.json";
const SOURCES: [&str; 5] = ["package.json", LOCK, "tsconfig.json", "tools/bundle.js", "src"];

fn main() -> ExitCode {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(feature = "console")
        && let Err(error) = bundle()
    {
        eprintln!("cannot build the console: {error}");
        eprintln!("the feature `console` needs Node.js 18 or later, and npm; all else builds without them");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn bundle() -> io::Result<()> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("console");
    if folder.join("src").exists() {
        fs::remove_dir_all(folder.join("src"))?;
    }
    fs::create_dir_all(folder.join("tools"))?;
    for source in SOURCES {
        println!("cargo::rerun-if-changed=console/{source}");
        copy(&Path::new("console").join(source), &folder.join(source))?;
    }
    let (lock, installed) = (fs::read(folder.join(LOCK))?, folder.join("node_modules/.installed-from"));
    if !fs::read(&installed).is_ok_and(|installed| installed == lock) {
        run(&folder, "npm", "ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund")?;
        fs::write(installed, lock)?;
    }
    run(&folder, "node", "tools/bundle.js")
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        // Not `fs::copy`: a read-only source would give a copy that the next build cannot replace.
        return fs::write(to, fs::read(from)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))
    })
}

fn run(folder: &Path, program: &str, arguments: &str) -> io::Result<()> {
    let status = Command::new(program).args(arguments.split(' ')).current_dir(folder).stdout(io::stderr()).status();
    match status.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("`{program} {arguments}` ended with {status}"))),
    }
}
