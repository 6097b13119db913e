//! See [`querier_fuzz::logfmt`].

#![no_main]

use querier_fuzz::logfmt::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
