//! What a client sends: statements that change the catalog, and then at most one that asks something.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::{Command, Error, Name, Plan, Query, Settings, Span, SqlError, host};

/// Statements that have been parsed, each under the `SET`s before it.
pub struct Script {
    /// Those that change something.
    pub commands: Vec<Statement>,
    /// The last, if it asks for rows.
    pub question: Option<Statement>,
}

/// One statement of a [`Script`].
pub struct Statement {
    /// The statement itself.
    pub query: Query,
    /// What holds for it.
    pub sets: Sets,
    /// Where it starts in its script.
    offset: usize,
}

/// What the `SET` statements before another have set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sets {
    time_zone: Option<String>,
    memory: Option<usize>,
    /// Whether a query with no `SINCE` starts at the earliest record.
    #[serde(skip)]
    pub starts_earliest: bool,
}

impl Script {
    /// A mistake is placed by its line in the script.
    pub fn parse(text: &str, settings: &Settings) -> Result<Self, SqlError> {
        let mut script = Self { commands: Vec::new(), question: None };
        let (mut sets, mut settings_now) = (Sets::default(), settings.clone());
        let spans = host::split(text)?;
        for span in &spans {
            let query = Query::parse(&text[span.start..span.end], &settings_now);
            let query = query.map_err(|error| error.within(text, span.start))?;
            let statement = Statement { query, sets: sets.clone(), offset: span.start };
            if let Some(asked) = &script.question {
                let whole = Span { start: 0, end: asked.query.text().len() };
                let help = "submit it by itself, or put it last";
                let mistake = asked.plan().mistake(whole, "only a script's last statement can ask for rows", help);
                return Err(asked.place(mistake, text));
            }
            match statement.plan().command() {
                Some(Command::Set { name, value }) => {
                    let mistake = |(name, message): (&Name, String)| statement.plan().mistake(name.span, message, "");
                    settings_now =
                        sets.set(name, value, settings).map_err(|found| statement.place(mistake(found), text))?;
                }
                None | Some(Command::Show(_) | Command::ExplainQuery(_)) => script.question = Some(statement),
                Some(_) => script.commands.push(statement),
            }
        }
        if spans.is_empty() {
            Query::parse(text, settings)?;
        }
        Ok(script)
    }

    /// One query that is planned already.
    pub fn of(query: Query) -> Self {
        Self { commands: Vec::new(), question: Some(Statement { query, sets: Sets::default(), offset: 0 }) }
    }
}

impl Statement {
    /// Its query's plan.
    pub fn plan(&self) -> &Plan {
        Plan::of(&self.query)
    }

    /// A mistake in it, placed in its script.
    pub fn place(&self, mistake: SqlError, script: &str) -> SqlError {
        mistake.within(script, self.offset)
    }

    /// The same query, under other declarations.
    pub fn plan_again(&self, settings: &Settings) -> Result<Query, SqlError> {
        let whole = Span { start: 0, end: self.query.text().len() };
        let settings = self.sets.apply(settings).map_err(|error| self.plan().mistake(whole, error.to_string(), ""))?;
        Query::parse(self.query.text(), &settings)
    }
}

impl Sets {
    /// The settings, with these on top.
    pub fn apply(&self, settings: &Settings) -> Result<Settings, Error> {
        let settings = self.memory.into_iter().fold(settings.clone(), host::cap_memory);
        self.time_zone.iter().try_fold(settings, |settings, zone| settings.time_zone(zone))
    }

    /// Gives the settings with this one too, or else the word that is wrong and why.
    fn set<'n>(
        &mut self,
        name: &'n Name,
        value: &'n Name,
        settings: &Settings,
    ) -> Result<Settings, (&'n Name, String)> {
        match (&*name.text, &*value.text.to_lowercase()) {
            ("time_zone" | "timezone", _) => self.time_zone = Some(value.text.clone()),
            ("memory", size) => {
                let bytes = size.parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
                self.memory = Some(bytes.ok_or((value, "this is no size; write one such as '500MB'".into()))?);
            }
            ("auto.offset.reset", start @ ("earliest" | "latest")) => self.starts_earliest = start == "earliest",
            ("auto.offset.reset", _) => return Err((value, "write 'earliest' or 'latest'".into())),
            _ => {
                return Err((
                    name,
                    "there is no such setting; there are time_zone, memory and 'auto.offset.reset'".into(),
                ));
            }
        }
        self.apply(settings).map_err(|error| (value, error.to_string()))
    }
}
