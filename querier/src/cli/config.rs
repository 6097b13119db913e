//! The config file: named connections, and the settings of `querier serve`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

const VERSION: i64 = 1;

/// A config file. No error quotes a value of it, since any may be a secret.
#[derive(Default)]
pub(super) struct File {
    pub(super) connections: toml::Table,
    /// Those of `querier serve`.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(super) settings: toml::Table,
}

impl File {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)?;
        let mut file: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            anyhow!("line {}: {}", before.filter(|&byte| byte == b'\n').count() + 1, error.message())
        })?;
        let version = file.remove("version").map_or(Some(VERSION), |version| version.as_integer());
        let version = version.context("its version must be a number")?;
        ensure!(version == VERSION, "it has version {version}, and this program reads {VERSION}");
        let connections = file.remove("connections").map_or(Ok(toml::Table::new()), toml::Value::try_into);
        let connections = connections.ok().context("write [connections.NAME] for each connection")?;
        let known = setting_names();
        for key in file.keys() {
            let name = key.replace('_', "-");
            ensure!(known.contains(&name), "{key:?} is no setting; {}", help(&name, &known));
        }
        Ok(Self { connections, settings: file })
    }
}

fn setting_names() -> Vec<String> {
    #[cfg(feature = "server")]
    return super::flags::Flags::<super::serve::Serve>::new().names().filter(|name| name != "config").collect();
    #[cfg(not(feature = "server"))]
    Vec::new()
}

fn help(name: &str, known: &[String]) -> String {
    match querier_sql::nearest(name, known.iter().map(String::as_str).chain(["connections"])) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => "write a flag of `querier serve`, or [connections.NAME] and under it url = \"…\"".into(),
    }
}
