//! What `WITH (…)` says, and what a stream or a topic may be called.

use pubsub_connect::backend::check_topic;
use querier_engine::{Create, Name, Plan};

use super::retention::{self, Retention};
use crate::backend::{Options, log};
use crate::posting::Address;
use crate::{SqlError, StreamSettings};

const KNOWN: [&str; 6] = ["TOPIC", "FORMAT", "TIMESTAMP", "TIMESTAMP_FORMAT", "RUNTIME", "KEY_FORMAT"];
/// A stream's name is part of the names of its topics and groups.
const LONGEST_NAME: usize = 128;

#[derive(Default)]
pub(super) struct Properties {
    pub(super) topic: Option<Address>,
    pub(super) timestamp: Option<String>,
    pub(super) timestamp_format: Option<String>,
    pub(super) is_dedicated: bool,
    pub(super) retention: Option<Retention>,
    pub(super) notices: Vec<String>,
}

impl Properties {
    pub(super) fn of(plan: &Plan, create: &Create, options: &Options) -> Result<Self, SqlError> {
        let mut properties = Self::default();
        for (name, value) in &create.properties {
            let set = properties.set(name, value, create, options);
            set.map_err(|(word, message, help)| plan.mistake(word.span, message, help))?;
        }
        if properties.timestamp.is_none() && properties.timestamp_format.is_some() {
            return Err(plan.mistake(create.name.span, "TIMESTAMP_FORMAT needs TIMESTAMP", "add TIMESTAMP = 'field'"));
        }
        properties.retention = Retention::of(plan, create)?;
        if properties.retention.take_if(|_| options.is_trial).is_some() {
            properties.notices.push("RETENTION has no effect: only a server keeps a history".into());
        }
        Ok(properties)
    }

    /// An error is the word that is wrong, why, and what to write.
    fn set<'n>(
        &mut self,
        name: &'n Name,
        value: &'n Name,
        create: &Create,
        options: &Options,
    ) -> Result<(), (&'n Name, String, String)> {
        let wrong = |message: &dyn ToString, help: &str| (value, message.to_string(), help.to_owned());
        let (text, checked) = (&value.text, StreamSettings::default());
        match (&*name.text, &*text.to_uppercase()) {
            ("TOPIC", _) => self.topic = Some(address(text, options).map_err(|reason| wrong(&reason, ""))?),
            ("FORMAT", "JSON" | "JSON_SR") | ("KEY_FORMAT", "JSON" | "JSON_SR" | "KAFKA" | "NONE") => {}
            ("FORMAT" | "KEY_FORMAT", _) => {
                return Err(wrong(&"a topic's messages must be JSON", "write 'JSON'; a POST takes other formats too"));
            }
            ("TIMESTAMP", _) => {
                checked.timestamp(text).map_err(|error| wrong(&error, ""))?;
                self.timestamp = Some(text.clone());
            }
            ("TIMESTAMP_FORMAT", _) => {
                checked.timestamp_format(text).map_err(|error| wrong(&error, ""))?;
                self.timestamp_format = Some(text.clone());
            }
            ("RUNTIME", _) if create.select.is_none() => {
                return Err((name, "RUNTIME is for a query".into(), "add AS SELECT, or leave it out".into()));
            }
            ("RUNTIME", runtime @ ("SHARED" | "DEDICATED")) => self.is_dedicated = runtime == "DEDICATED",
            ("RUNTIME", _) => return Err(wrong(&"there is no such runtime", "write 'shared' or 'dedicated'")),
            (property @ ("PARTITIONS" | "REPLICAS"), _) => {
                self.notices.push(format!("{property} has no effect: the PubSub's own settings shape a new topic"));
            }
            (property, _) if retention::KNOWN.contains(&property) => {}
            (property, _) => {
                let known = [&KNOWN[..], &retention::KNOWN].concat();
                let nearest = querier_sql::nearest(property, known.clone()).map(|it| format!("did you mean {it}?"));
                let help = nearest.unwrap_or_else(|| format!("there are {}", known.join(", ")));
                return Err((name, format!("there is no property {property}"), help));
            }
        }
        Ok(())
    }
}

/// The topic that SQL names, or else why it may not.
pub(super) fn address(text: &str, options: &Options) -> Result<Address, String> {
    let address = match text.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => {
            return Err(
                "SQL cannot name a URL; name the connection in the backend's settings, and write 'name:topic'".into()
            );
        }
        Some((connection, topic)) => Address { connection: Some(connection.to_owned()), topic: topic.to_owned() },
        None => Address::own(text),
    };
    check_topic(&address.topic).and_then(|()| options.topics.bus(&address)).map_err(|error| error.to_string())?;
    let (service, own) = (options.service.options(), options.own_name(format_args!("")));
    if address.topic.starts_with(&own) || [&service.query_topic, &service.result_topic].contains(&&address.topic) {
        return Err(format!(
            "the topic `{}` is kept for the backend's own use, as are all that start with `{own}`",
            address.topic
        ));
    }
    Ok(address)
}

/// Why a stream or a table cannot have this name.
pub(super) fn check_name(name: &str) -> Result<(), String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name == log::STREAM {
        Err(format!("`{name}` is the backend's own stream"))
    } else if name.len() > LONGEST_NAME {
        Err(format!("a name has at most {LONGEST_NAME} characters, and this has {}", name.len()))
    } else if matches!(name, "" | "." | "..") || !name.bytes().all(is_allowed) {
        Err(format!("{name:?} cannot be a name; use letters from a to z, digits, '.', '_' and '-'"))
    } else {
        Ok(())
    }
}
