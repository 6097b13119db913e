//! A time as RFC 3339 text, since many readers of JSON would round a count of nanoseconds.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

#[derive(Clone, Copy)]
pub(crate) struct Time(pub SystemTime);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&Timestamp::try_from(self.0).map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refuse = |_| de::Error::custom(format!("{text:?} is not a time such as \"2030-01-31T12:00:00Z\""));
        text.parse::<Timestamp>().and_then(SystemTime::try_from).map(Self).map_err(refuse)
    }
}
