//! `DESCRIBE`: every path that the records have, with its types, how often it is there, and examples.

use foldhash::HashMap;
use querier_record::{Arena, Column, Spelling, Value, json};

use super::{Chain, Operator, Run};
use crate::error::Result;
use crate::rows::{CHUNK, Rows};

const MOST_PATHS: usize = 10_000;
/// The most that all the paths may spell together.
const MOST_PATH_BYTES: usize = 4 << 20;
const EXAMPLES: usize = 3;
const EXAMPLE_CHARACTERS: usize = 60;

/// Takes whole records, and gives a row of JSON for each path.
#[derive(Clone)]
pub(crate) struct Describe {
    /// A tree, whose root is the first: the record itself.
    nodes: Vec<Node>,
    path_bytes: usize,
    records: u64,
    has_left_out: bool,
}

#[derive(Clone, Default)]
struct Node {
    /// As a query spells it.
    path: String,
    members: HashMap<Box<str>, usize>,
    elements: Option<usize>,
    types: Vec<(&'static str, u64)>,
    /// How many records had it, and the number of the last that did.
    records: u64,
    last_record: u64,
    /// Different values, as JSON.
    examples: Vec<String>,
}

impl Describe {
    pub(crate) const COLUMNS: [&str; 5] = ["path", "types", "records", "percent", "examples"];

    pub(crate) fn new() -> Self {
        Self { nodes: vec![Node::default()], path_bytes: 0, records: 0, has_left_out: false }
    }

    fn visit(&mut self, node: usize, value: Value<'_>, arena: &Arena) {
        self.nodes[node].count(value, self.records);
        match value {
            Value::Map(map) => {
                for (key, raw) in json::members(map, arena) {
                    if let Some(member) = self.member(node, key) {
                        self.visit(member, json::read(raw, Spelling::Kept, arena), arena);
                    }
                }
            }
            Value::List(list) => {
                for raw in json::elements(list) {
                    let Some(element) = self.elements(node) else { break };
                    self.visit(element, json::read(raw, Spelling::Kept, arena), arena);
                }
            }
            _ => {}
        }
    }

    fn member(&mut self, node: usize, key: &str) -> Option<usize> {
        self.nodes[node].members.get(key).copied().or_else(|| {
            let dot = if node == 0 { "" } else { "." };
            let member = self.add(node, &format!("{dot}{}", querier_sql::spelling(key)))?;
            self.nodes[node].members.insert(key.into(), member);
            Some(member)
        })
    }

    fn elements(&mut self, node: usize) -> Option<usize> {
        self.nodes[node].elements = self.nodes[node].elements.or_else(|| self.add(node, "[]"));
        self.nodes[node].elements
    }

    fn add(&mut self, parent: usize, step: &str) -> Option<usize> {
        let path_bytes = self.path_bytes + self.nodes[parent].path.len() + step.len();
        if self.nodes.len() > MOST_PATHS || path_bytes > MOST_PATH_BYTES {
            self.has_left_out = true;
            return None;
        }
        self.path_bytes = path_bytes;
        self.nodes.push(Node { path: self.nodes[parent].path.clone() + step, ..Node::default() });
        Some(self.nodes.len() - 1)
    }

    /// Each path after its parent, and otherwise in the order in which they were first seen.
    fn in_order(&self) -> impl Iterator<Item = &Node> {
        let mut stack = vec![0];
        let next = move || {
            let node = &self.nodes[stack.pop()?];
            let siblings = stack.len();
            stack.extend(node.members.values().chain(&node.elements));
            stack[siblings..].sort_unstable_by(|a, b| b.cmp(a));
            Some(node)
        };
        std::iter::from_fn(next).skip(1)
    }
}

impl Node {
    fn count(&mut self, value: Value<'_>, record: u64) {
        self.records += u64::from(std::mem::replace(&mut self.last_record, record) != record);
        let name = value.type_name();
        match self.types.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += 1,
            None => self.types.push((name, 1)),
        }
        if self.examples.len() < EXAMPLES {
            self.examples.extend(example(value).filter(|example| !self.examples.contains(example)));
        }
    }

    fn row<'a>(&self, all: u64, arena: &'a Arena) -> Value<'a> {
        let mut types = self.types.clone();
        types.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        // It is rounded down, so that 100 means every record.
        let percent = ((u128::from(self.records) * 1000 / u128::from(all)) as f64 / 10.0).to_string();
        let examples = format!("[{}]", self.examples.join(","));
        let cells = [
            Value::Text(&self.path),
            json::list(types.into_iter().map(|(name, _)| Value::Text(name)), arena),
            Value::integer(self.records.into(), arena),
            Value::Digits(&percent),
            Value::List(&examples),
        ];
        json::map(Describe::COLUMNS.into_iter().zip(cells), arena)
    }
}

/// A value as short JSON, unless it is null or has paths of its own.
fn example(value: Value<'_>) -> Option<String> {
    match value {
        Value::Null | Value::List(_) | Value::Map(_) => None,
        Value::Text(text) | Value::Digits(text) => Some(match text.char_indices().nth(EXAMPLE_CHARACTERS) {
            Some((end, _)) => Value::Text(&format!("{}…", &text[..end])).to_string(),
            None => value.to_string(),
        }),
        _ => Some(value.to_string()),
    }
}

impl Operator for Describe {
    fn push(&mut self, rows: &Rows<'_>, _: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let arena = Arena::new();
        for row in 0..rows.len {
            self.records += 1;
            self.visit(0, rows.columns[0].get(row), &arena);
        }
        if self.has_left_out {
            run.notices.add("paths", || {
                let limits = format!("{MOST_PATHS} paths, of {} MiB in all", MOST_PATH_BYTES >> 20);
                format!("DESCRIBE keeps the first {limits}, and has left out the rest")
            });
        }
        Ok(())
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let seen = std::mem::replace(self, Self::new());
        for nodes in seen.in_order().collect::<Vec<_>>().chunks(CHUNK) {
            let arena = Arena::new();
            let rows: Column<'_> = nodes.iter().map(|node| node.row(seen.records, &arena)).collect();
            next.push(&Rows::new(nodes.len(), vec![rows]), run)?;
        }
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.nodes.len() * (size_of::<Node>() + EXAMPLES * EXAMPLE_CHARACTERS) + 2 * self.path_bytes
    }
}
