use std::io::{Read, Write};

use fastrand::Rng;
use querier_io::{FileRanges, LineReader};
use querier_record::Block;

const LONGEST: usize = 40;

/// A reader that gives a few bytes at a time.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let most = buffer.len().min(self.1.usize(1..100));
        self.0.read(&mut buffer[..most])
    }
}

/// Each line, cut to what shows that it is too long.
fn lines(bytes: &[u8]) -> Vec<Vec<u8>> {
    let whole = bytes.split_inclusive(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
    whole.map(|line| line[..line.len().min(LONGEST + 1)].to_vec()).collect()
}

#[test]
fn both_readers_give_every_line_once_however_the_bytes_are_cut() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let spacing = rng.u8(2..80);
        let input: Vec<u8> =
            (0..rng.usize(1..900)).map(|_| if rng.u8(..spacing) == 0 { b'\n' } else { rng.u8(b'a'..=b'z') }).collect();

        let (mut reader, mut read) = (LineReader::new(Trickle(&input, rng.fork()), LONGEST), Vec::new());
        while let Some(bytes) = reader.next_lines().unwrap() {
            read.extend(lines(bytes));
        }
        assert_eq!(read, lines(&input), "seed {seed}");

        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&input).unwrap();
        let (mut ranges, mut read) = (FileRanges::new(file, LONGEST).unwrap(), Vec::new());
        while let Some(range) = ranges.next_range(rng.usize(1..100)) {
            let mut block = Block::default();
            range.read(&mut block).unwrap();
            read.extend(lines(block.bytes()));
        }
        assert_eq!(read, lines(&input), "seed {seed}");
    }
}
