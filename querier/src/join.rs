//! Joins in the shape of Storm's `JoinBolt`.

use std::fmt::Write;
use std::time::Duration;

use querier_sql::quoted;

use crate::{Error, QueryError, Result};

/// Builds the SQL of a windowed join of several inputs, in the shape of Storm's `JoinBolt`.
///
/// ```
/// use querier::{Join, Length};
///
/// let sql = Join::of_stream("orders", "id")
///     .left_join("payments", "order", "orders")
///     .select("id, payments:amount")
///     .window_length(Length::Count(1000))
///     .to_sql()?;
/// querier::Engine::default().add(&sql)?;
/// # Ok::<(), querier::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Join {
    /// Whether the inputs are named by their files or topics, and not as streams.
    by_source: bool,
    inputs: Vec<Input>,
    fields: String,
    length: Option<Length>,
    slide: Option<Length>,
    grace: Option<Duration>,
}

#[derive(Clone, Debug)]
struct Input {
    name: String,
    key: String,
    /// The keyword of its join, and the input that it is joined to.
    joined: Option<(&'static str, String)>,
}

/// How long a window is, or how far it slides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Length {
    /// This many records, of all the inputs together.
    Count(u64),
    /// This much time, in whole milliseconds.
    Time(Duration),
}

impl Join {
    /// Starts with a stream and its key. The other inputs are named as streams too.
    pub fn of_stream(name: &str, key: &str) -> Self {
        let inputs = vec![Input { name: name.into(), key: key.into(), joined: None }];
        Self { by_source: false, inputs, fields: "*".into(), length: None, slide: None, grace: None }
    }

    /// Starts with a file or a topic and its key. The other inputs are named by their file or topic too.
    pub fn of_source(location: &str, key: &str) -> Self {
        Self { by_source: true, ..Self::of_stream(location, key) }
    }

    /// Keeps the rows for which the input has a record whose key equals that of an earlier input.
    /// To compare with another field of that one than its key, write it as `input:field`.
    pub fn join(self, input: &str, key: &str, earlier: &str) -> Self {
        self.add("JOIN", input, key, earlier)
    }

    /// As [`join`](Self::join), and a row with no such record is kept too.
    pub fn left_join(self, input: &str, key: &str, earlier: &str) -> Self {
        self.add("LEFT JOIN", input, key, earlier)
    }

    /// The fields of the result, with commas between: `a.b` from the first input that has it, or `input:a.b`.
    /// Each column is named as it is written here. The default is all the fields.
    pub fn select(self, fields: &str) -> Self {
        Self { fields: fields.into(), ..self }
    }

    /// The length of a window.
    pub fn window_length(self, length: Length) -> Self {
        Self { length: Some(length), ..self }
    }

    /// How far each window is from the one before. The default is its length, so that windows tumble.
    pub fn slide(self, slide: Length) -> Self {
        Self { slide: Some(slide), ..self }
    }

    /// Cuts windows by the records' event time, with this grace, and not by the clock on the wall.
    pub fn event_time(self, grace: Duration) -> Self {
        Self { grace: Some(grace), ..self }
    }

    /// The statement, for an [`Engine`](crate::Engine), a [`Client`](crate::Client) or `querier run`.
    pub fn to_sql(&self) -> Result<String> {
        let columns: Vec<String> = self.fields.split(',').map(|field| self.column(field.trim())).collect();
        let mut sql = format!("SELECT {}", columns.join(", "));
        for (place, Input { name, key, joined }) in self.inputs.iter().enumerate() {
            let keyword = joined.as_ref().map_or("FROM", |(keyword, _)| keyword);
            let source = quoted(name, if self.by_source { '\'' } else { '"' });
            let _ = write!(sql, " {keyword} {source} AS {}", quoted(name, '"'));
            if let Some((_, earlier)) = joined {
                let before = &self.inputs[..place];
                let by_its_key = before.iter().find(|input| input.name == *earlier).map(|input| (input, &*input.key));
                let (other, field) = by_its_key.or_else(|| Self::qualified(earlier, before)).ok_or_else(|| {
                    mistake(format!("{name} is joined to {earlier}, which is not among the inputs before it"))
                })?;
                let _ = write!(sql, " ON {} = {}", path(Some(name), key), path(Some(&other.name), field));
            }
        }
        Ok(sql + &self.window()?)
    }

    fn add(mut self, keyword: &'static str, name: &str, key: &str, earlier: &str) -> Self {
        self.inputs.push(Input { name: name.into(), key: key.into(), joined: Some((keyword, earlier.into())) });
        self
    }

    fn column(&self, written: &str) -> String {
        let value = match Self::qualified(written, &self.inputs) {
            _ if written == "*" => return written.to_owned(),
            Some((input, field)) => path(Some(&input.name), field),
            None => path(None, written),
        };
        format!("{value} AS {}", quoted(written, '"'))
    }

    /// The input and the field that `input:field` names. An input's own name may hold colons.
    fn qualified<'j>(written: &'j str, inputs: &'j [Input]) -> Option<(&'j Input, &'j str)> {
        let of = |input: &'j Input| Some((input, written.strip_prefix(&input.name)?.strip_prefix(':')?));
        inputs.iter().filter_map(of).min_by_key(|(_, field)| field.len())
    }

    fn window(&self) -> Result<String> {
        let length = self.length.ok_or_else(|| mistake("a join needs a window_length".into()))?;
        let written = |span: Duration| format!("{} MILLISECONDS", span.as_millis());
        match (length, self.slide.unwrap_or(length), self.grace) {
            (Length::Count(length), Length::Count(slide), None) => {
                Ok(format!(" WINDOWING HOPPING({length}, {slide}, RECORD)"))
            }
            (Length::Time(length), Length::Time(slide), None) => {
                Ok(format!(" WINDOWING HOPPING({}, {}, TIME)", length.as_millis(), slide.as_millis()))
            }
            (Length::Time(length), Length::Time(slide), Some(grace)) => {
                let [length, slide, grace] = [length, slide, grace].map(written);
                Ok(format!(" WINDOW HOPPING (SIZE {length}, ADVANCE BY {slide}, GRACE PERIOD {grace})"))
            }
            (Length::Count(_), Length::Count(_), Some(_)) => {
                Err(mistake("event_time needs a window_length that is a time".into()))
            }
            _ => Err(mistake("a window's length and slide must be both counts or both times".into())),
        }
    }
}

fn path(input: Option<&str>, field: &str) -> String {
    input.into_iter().chain(field.split('.')).map(|name| quoted(name, '"')).collect::<Vec<_>>().join(".")
}

fn mistake(message: String) -> Error {
    QueryError::Setting(message).into()
}
