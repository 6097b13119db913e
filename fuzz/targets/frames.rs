//! See [`querier_fuzz::frames`].

#![no_main]

use querier_fuzz::frames::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
