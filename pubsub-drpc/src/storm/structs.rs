//! Thrift structs, with the three types of field that DRPC uses.

use std::collections::BTreeMap;

use thrift::protocol::{TFieldIdentifier, TInputProtocol, TOutputProtocol, TStructIdentifier, TType, field_id};

/// Fields by their ids.
#[derive(Default)]
pub(super) struct Struct(BTreeMap<i16, Value>);

pub(super) enum Value {
    Text(String),
    Number(i32),
    Struct(Struct),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Struct {
    /// The fields, with ids from 1.
    pub(super) fn of(values: impl IntoIterator<Item = Value>) -> Self {
        Self((1..).zip(values).collect())
    }

    pub(super) fn take_text(&mut self, id: i16) -> Option<String> {
        if let Value::Text(text) = self.0.remove(&id)? { Some(text) } else { None }
    }

    pub(super) fn take_number(&mut self, id: i16) -> Option<i32> {
        if let Value::Number(number) = self.0.remove(&id)? { Some(number) } else { None }
    }

    pub(super) fn take_struct(&mut self, id: i16) -> Option<Self> {
        if let Value::Struct(inner) = self.0.remove(&id)? { Some(inner) } else { None }
    }

    /// The binary protocol has no place for names, so none is given.
    pub(super) fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        output.write_struct_begin(&TStructIdentifier::new(""))?;
        for (&id, value) in &self.0 {
            let mut begin = |kind| output.write_field_begin(&TFieldIdentifier::new("", kind, id));
            match value {
                Value::Text(text) => begin(TType::String).and_then(|()| output.write_string(text)),
                Value::Number(number) => begin(TType::I32).and_then(|()| output.write_i32(*number)),
                Value::Struct(inner) => begin(TType::Struct).and_then(|()| inner.write(output)),
            }?;
            output.write_field_end()?;
        }
        output.write_field_stop()?;
        output.write_struct_end()
    }

    /// The protocol bounds how deep this goes.
    pub(super) fn read(input: &mut dyn TInputProtocol) -> thrift::Result<Self> {
        let mut fields = BTreeMap::new();
        input.read_struct_begin()?;
        loop {
            let field = input.read_field_begin()?;
            let value = match field.field_type {
                TType::Stop => return input.read_struct_end().map(|()| Self(fields)),
                TType::String => Some(Value::Text(input.read_string()?)),
                TType::I32 => Some(Value::Number(input.read_i32()?)),
                TType::Struct => Some(Value::Struct(Self::read(input)?)),
                other => input.skip(other).map(|()| None)?,
            };
            fields.extend(Some(field_id(&field)?).zip(value));
            input.read_field_end()?;
        }
    }
}
