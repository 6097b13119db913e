//! Cuts records into the values of their columns, and the rest.

use foldhash::HashMap;
use querier_record::{Arena, Value, json};

use super::choose::MOST_FIELDS;
use super::column::Builder;
use crate::layout::{Field, Gaps};

/// The records of one row group.
pub(super) struct Shredder<'f> {
    fields: &'f [Field],
    root: Object,
    pub(super) columns: Vec<Builder>,
    /// For each field, how many records have it as a value of its column, and how many as null.
    counts: Vec<(usize, usize)>,
    /// Whether each has been met as something else.
    is_odd: Vec<bool>,
    oddities: Oddities,
    rows: usize,
    rest: String,
    scratch: String,
}

/// What may hide a field where its column does not look.
#[derive(Default)]
struct Oddities {
    /// `{"a.b":1}` has the field `a.b` too.
    has_dotted_keys: bool,
    /// A record with a key that is repeated or escaped is not cut at all.
    has_uncut_records: bool,
}

/// The keys of an object that lead to columns, each with its quotes.
#[derive(Default)]
struct Object {
    members: Vec<(String, Member)>,
    places: HashMap<String, usize>,
}

enum Member {
    Field(usize),
    Object(Object),
}

impl<'f> Shredder<'f> {
    pub(super) fn new(fields: &'f [Field]) -> Self {
        let mut root = Object::default();
        fields.iter().enumerate().for_each(|(number, field)| root.insert(&field.keys, number));
        let has_dotted_keys = fields.iter().flat_map(|field| &field.keys).any(|key| key.contains('.'));
        Self {
            fields,
            root,
            columns: fields.iter().map(|field| Builder::new(field.kind)).collect(),
            counts: vec![(0, 0); fields.len()],
            is_odd: vec![false; fields.len()],
            oddities: Oddities { has_dotted_keys, has_uncut_records: false },
            rows: 0,
            rest: String::new(),
            scratch: String::new(),
        }
    }

    /// Adds a record's values to the columns, and gives the rest.
    pub(super) fn cut(&mut self, record: &str, arena: &Arena) -> &str {
        let mut found = Vec::with_capacity(self.fields.len());
        if self.root.find(record.trim_ascii_start(), &mut found, &mut self.oddities).is_none() {
            self.oddities.has_uncut_records = true;
            found.clear();
        }
        self.rest.clear();
        let mut copied = 0;
        for (field, raw) in found {
            match self.fields[field].kind.take(raw, arena, &mut self.scratch) {
                Some(value) => {
                    self.columns[field].set(self.rows, value);
                    self.counts[field].0 += 1;
                    let start = raw.as_ptr().addr() - record.as_ptr().addr();
                    self.rest.push_str(&record[copied..start]);
                    self.rest.push('\n');
                    json::write(&mut self.rest, Value::Int(field as i64));
                    self.rest.push('\n');
                    copied = start + raw.len();
                }
                None if raw == "null" => self.counts[field].1 += 1,
                None => self.is_odd[field] = true,
            }
        }
        self.rest.push_str(&record[copied..]);
        self.rows += 1;
        &self.rest
    }

    pub(super) fn gaps(&self) -> Vec<Gaps> {
        let Oddities { has_dotted_keys, has_uncut_records } = self.oddities;
        let of = |(number, field): (usize, &Field)| match self.counts[number] {
            (values, nulls) if values + nulls == self.rows => Gaps::Null,
            _ if self.is_odd[number] || has_uncut_records || (has_dotted_keys && field.keys.len() > 1) => Gaps::Mixed,
            (_, 0) => Gaps::Missing,
            _ => Gaps::Mixed,
        };
        self.fields.iter().enumerate().map(of).collect()
    }
}

impl Object {
    fn insert(&mut self, keys: &[String], field: usize) {
        let Some((key, within)) = keys.split_first() else { return };
        let quoted = format!("\"{key}\"");
        let place = *self.places.entry(quoted.clone()).or_insert(self.members.len());
        if place == self.members.len() {
            let member = if within.is_empty() { Member::Field(field) } else { Member::Object(Self::default()) };
            self.members.push((quoted, member));
        }
        if let Member::Object(object) = &mut self.members[place].1 {
            object.insert(within, field);
        }
    }

    /// Lists the JSON of each field in an object, in the order of the text, unless the record must stay whole.
    fn find<'r>(&self, object: &'r str, found: &mut Vec<(usize, &'r str)>, oddities: &mut Oddities) -> Option<()> {
        let (mut parts, mut is_met, mut expected) = (json::elements(object), [false; MOST_FIELDS], 0);
        while let Some((key, raw)) = parts.next().zip(parts.next()) {
            if key.contains('\\') {
                return None;
            }
            let is_expected = self.members.get(expected).is_some_and(|(known, _)| known == key);
            let Some(place) = is_expected.then_some(expected).or_else(|| self.places.get(key).copied()) else {
                oddities.has_dotted_keys |= key.contains('.');
                continue;
            };
            if std::mem::replace(&mut is_met[place], true) {
                return None;
            }
            expected = place + 1;
            match &self.members[place].1 {
                Member::Field(field) => found.push((*field, raw)),
                Member::Object(inner) if raw.starts_with('{') => inner.find(raw, found, oddities)?,
                Member::Object(_) => {}
            }
        }
        Some(())
    }
}
