//! See [`querier_fuzz::partial`].

#![no_main]

use querier_fuzz::partial::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
