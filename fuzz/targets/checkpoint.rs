//! See [`querier_fuzz::checkpoint`].

#![no_main]

use querier_fuzz::checkpoint::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
