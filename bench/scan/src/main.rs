//! The scanner beside bare UTF-8 validation of the same bytes, on one core: `scan-bench FILE [PATH…]`.

use std::error::Error;
use std::fs::File;
use std::hint::black_box;
use std::io::Read;
use std::time::{Duration, Instant};

use querier_record::{Block, Instructions, Limits, Path, Scanner};

const BLOCK: usize = 512 << 10;
const MOST: u64 = 64 << 20;
const ROUNDS: usize = 7;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut bytes = Vec::new();
    File::open(arguments.next().ok_or("usage: scan-bench FILE [PATH…]")?)?.take(MOST).read_to_end(&mut bytes)?;
    let paths: Vec<Path> = arguments.map(|path| Path::new(path.split('.'))).collect();

    let validation = speed(&bytes, |block| assert!(simdutf8::basic::from_utf8(black_box(block.bytes())).is_ok()));
    println!("| work | MB/s | times slower than validation |\n|---|---|---|\n| UTF-8 validation | {validation:.0} | |");
    for instructions in Instructions::all() {
        let mut scanner = Scanner::new(&paths, Limits::default()).with(instructions);
        let scan = speed(&bytes, |block| assert_eq!(scanner.scan(block).bad(), []));
        println!("| scan, {instructions} | {scan:.0} | {:.1} |", validation / scan);
    }
    Ok(())
}

/// MB/s, at the best of several rounds for each block. A block is in the cache, as it is after a read.
fn speed(mut bytes: &[u8], mut work: impl FnMut(&mut Block)) -> f64 {
    let mut pieces = Vec::new();
    while let Some(feed) = bytes[..bytes.len().min(BLOCK)].iter().rposition(|&byte| byte == b'\n') {
        pieces.extend(bytes.split_off(..=feed).map(|piece| (piece, Duration::MAX)));
    }
    let mut block = Block::default();
    for _ in 0..ROUNDS {
        for (piece, best) in &mut pieces {
            block.clear();
            block.extend(piece);
            let started = Instant::now();
            work(&mut block);
            *best = started.elapsed().min(*best);
        }
    }
    let size: usize = pieces.iter().map(|(piece, _)| piece.len()).sum();
    size as f64 / 1e6 / pieces.iter().map(|(_, best)| best).sum::<Duration>().as_secs_f64()
}
