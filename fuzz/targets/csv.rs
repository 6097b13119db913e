//! See [`querier_fuzz::csv`].

#![no_main]

use querier_fuzz::csv::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
