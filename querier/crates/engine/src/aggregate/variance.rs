//! `VARIANCE` and `STDDEV`.

use querier_record::Value;
use serde::{Deserialize, Serialize};

use super::basic::summand;
use super::{Aggregate, Entry};
use crate::expr::Scope;
use crate::functions::{About, Args};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Entry> {
    vec![
        About::new("VARIANCE", "number", "The variance of a sample. It needs two values.")
            .aliases(&["VAR_SAMP"])
            .aggregate(|binding| Ok(binding.states(Variance { of_sample: true, root: false }))),
        About::new("VAR_POP", "number", "The variance of a whole population.")
            .aggregate(|binding| Ok(binding.states(Variance { of_sample: false, root: false }))),
        About::new("STDDEV", "number", "The standard deviation of a sample. It needs two values.")
            .aliases(&["STDDEV_SAMP", "STDDEV_SAMPLE"])
            .aggregate(|binding| Ok(binding.states(Variance { of_sample: true, root: true }))),
        About::new("STDDEV_POP", "number", "The standard deviation of a whole population.")
            .aggregate(|binding| Ok(binding.states(Variance { of_sample: false, root: true }))),
    ]
}

#[derive(Clone)]
struct Variance {
    of_sample: bool,
    root: bool,
}

/// Welford's running moments, which keep their precision where the values are large and close together.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
}

impl Aggregate for Variance {
    type State = Moments;

    #[inline]
    fn add<'a>(&self, moments: &mut Moments, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        summand(args).map(|number| self.merge(moments, &Moments { count: 1.0, mean: number.to_float(), squares: 0.0 }))
    }

    #[inline]
    fn merge(&self, moments: &mut Moments, later: &Moments) {
        if later.count > 0.0 {
            let (count, gap) = (moments.count + later.count, later.mean - moments.mean);
            let shift = gap * (later.count / count);
            let squares = moments.squares + later.squares + moments.count * shift * gap;
            *moments = Moments { count, mean: moments.mean + shift, squares };
        }
    }

    fn finish<'a>(&self, moments: &Moments, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let freedom =
            Some(moments.count - f64::from(self.of_sample)).filter(|&count| count > 0.0).ok_or(Fault::Null)?;
        let variance = Some(moments.squares / freedom).filter(|float| float.is_finite()).ok_or(Fault::OVERFLOW)?;
        out.push(Value::Float(if self.root { variance.sqrt() } else { variance }));
        Ok(())
    }
}
