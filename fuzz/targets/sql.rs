//! See [`querier_fuzz::sql`].

#![no_main]

use querier_fuzz::sql::TARGET;

libfuzzer_sys::fuzz_target!(init: TARGET.start(), |input: &[u8]| (TARGET.run)(input));
