//! The fields that a query names and no record has had, which are likely misspelt.

use querier_record::{Batch, Path};
use serde::{Deserialize, Serialize};

use crate::Plan;
use crate::notice::{Notices, quote};

/// A query that names more missing fields than this gets one notice for the rest.
const MOST_NAMED: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Unseen(Vec<Field>);

#[derive(Clone, Serialize, Deserialize)]
struct Field {
    source: usize,
    /// Its place among the source's paths.
    path: usize,
    /// Whether any record has lacked it.
    missed: bool,
    nearest: Option<String>,
    /// How many keys the scanner knew when `nearest` was chosen.
    considered: usize,
}

impl Unseen {
    pub(crate) fn new(plan: &Plan) -> Self {
        let paths = plan
            .sources
            .iter()
            .enumerate()
            .flat_map(|(source, of)| (0..of.paths.len()).map(move |path| (source, path)));
        Self(paths.map(|(source, path)| Field { source, path, missed: false, nearest: None, considered: 0 }).collect())
    }

    /// Looks at a batch of a source, and says whether it should see the next one too.
    pub(crate) fn observe(&mut self, plan: &Plan, source: usize, batch: &Batch<'_>) -> bool {
        let path = |field: &Field| &plan.sources[source].paths[field.path].0;
        let seen: Vec<Field> =
            self.0.extract_if(.., |field| field.source == source && batch.field(path(field)).is_present()).collect();
        // A bare name in a join is looked for in every source, and need be in only one.
        let span = |field: &Field| plan.sources[field.source].paths[field.path].1;
        if plan.sources.len() > 1 {
            self.0.retain(|field| span(field).end == 0 || seen.iter().all(|seen| span(seen) != span(field)));
        }
        let mut known = None;
        for (place, field) in self.0.iter_mut().filter(|field| field.source == source && !batch.is_empty()).enumerate()
        {
            field.missed = true;
            if place < MOST_NAMED && batch.known_keys() > field.considered {
                let known = known.get_or_insert_with(|| batch.known_paths().collect::<Vec<_>>());
                field.nearest = nearest(path(field), known).or(field.nearest.take());
                field.considered = batch.known_keys();
            }
        }
        self.0.iter().any(|field| field.source == source)
    }

    /// Whether there is anything to give notice of.
    pub(crate) fn is_missing_any(&self) -> bool {
        self.0.iter().any(|field| field.missed)
    }

    /// Keeps the fields that another querier of the same query has not seen either.
    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.retain_mut(|field| {
            let same = other.0.binary_search_by_key(&(field.source, field.path), |other| (other.source, other.path));
            same.map(|same| {
                field.missed |= other.0[same].missed;
                field.nearest = field.nearest.take().or_else(|| other.0[same].nearest.clone());
            })
            .is_ok()
        });
    }

    /// Gives notice of the fields that records have lacked, and stops watching them.
    pub(crate) fn report(&mut self, plan: &Plan, when: &str, notices: &mut Notices) {
        let missed: Vec<Field> = self.0.extract_if(.., |field| field.missed).collect();
        for field in missed.iter().take(MOST_NAMED) {
            let (path, span) = &plan.sources[field.source].paths[field.path];
            let help = match &field.nearest {
                Some(nearest) => format!("; did you mean `{nearest}`?"),
                None if quote(&plan.text, *span).starts_with('"') => {
                    format!("; double quotes name a field, so write '{path}' if text was meant")
                }
                None => String::new(),
            };
            notices.add(&format!("{path} missing"), || format!("no record {when} the field `{path}`{help}"));
        }
        if let Some(more @ 1..) = missed.len().checked_sub(MOST_NAMED) {
            notices.add("more missing", || format!("no record {when} {more} more of the fields that the query names"));
        }
    }
}

/// The known path that is spelt most like this one, or else one that ends as it does.
fn nearest(path: &Path, known: &[Path]) -> Option<String> {
    let others = known.iter().filter(|&other| other != path);
    let names: Vec<String> = others.clone().map(Path::to_string).collect();
    let ends_alike = || others.clone().find(|other| other.keys().last() == path.keys().last()).map(Path::to_string);
    querier_sql::nearest(&path.to_string(), names.iter().map(String::as_str)).map(str::to_owned).or_else(ends_alike)
}
