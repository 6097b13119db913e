//! The targets take their own seeds, whole and cut short.

use querier_fuzz::{checkpoint, csv, frames, headers, json, logfmt, partial, sql};

#[test]
fn each_target_passes_its_seeds() {
    let [text, state] = [
        [json::TARGET, sql::TARGET, csv::TARGET, logfmt::TARGET],
        [headers::TARGET, partial::TARGET, checkpoint::TARGET, frames::TARGET],
    ];
    for target in text.iter().chain(&state) {
        let seeds = (target.seeds)();
        assert!(seeds.len() > 1, "{}", target.name);
        for seed in seeds {
            (target.run)(&seed);
            (target.run)(&seed[..seed.len() / 2]);
        }
    }
}
