//! See [`querier_fuzz::json`].

#![no_main]

use querier_fuzz::json::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
