//! See [`querier_fuzz::headers`].

#![no_main]

use querier_fuzz::headers::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
