//! The quick way through a table's rows against the careful one.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use querier_io::{Opened, ReadOptions};
use querier_record::{Block, json};

const COLUMNS: [&str; 4] = ["a", "b", "c", "d"];
const USUAL: &str = "1|-2.5||NA|text| padded |ö|a cell of several words|1,5|1.500|!|\u{feff}x|\r|\n|\r\n\
    |\"\"|\"a,b;c\"|\"two\r\nlines\"|\"say \"\"so\"\"\"|\"\"\"\"\"\"|\"\n\n\"";
/// Each of these sends the lines around it the careful way.
const ODD: &str = " \"apart\" |5\"|\"a\"b|\"a\"\rb|\"open";

/// Gives so many bytes at a time.
struct Pieces(Cursor<String>, u64);

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = if self.0.position() == 0 { 64 } else { self.1 };
        self.0.by_ref().take(most).read(buffer)
    }
}

/// A row's line, its text, and the JSON of some columns or else why it has none.
type Row = (u64, Vec<u8>, Result<Vec<Option<String>>, String>);

fn read(text: &str, piece: u64, options: &ReadOptions, longest: usize, columns: &[&str]) -> Vec<Row> {
    let opened = Opened::reader("in.csv", Box::new(Pieces(Cursor::new(text.to_owned()), piece)), options, longest);
    let Ok(Opened::Records(mut records)) = opened else { panic!("it is no table") };
    let mut rows = Vec::new();
    while let Some(mut chunk) = records.next_chunk().unwrap() {
        let mut block = Block::default();
        chunk.narrow(&Arc::new(columns.iter().map(|&name| name.to_owned()).collect()));
        chunk.convert(&mut block);
        for (place, line) in str::from_utf8(block.bytes()).unwrap().lines().enumerate() {
            let original = chunk.original(place).unwrap();
            let cells = columns.iter().map(|name| json::member(line, name).map(str::to_owned));
            let fault = original.reason.or(line.is_empty().then_some("empty")).map(str::to_owned);
            rows.push((original.line, original.bytes.to_vec(), fault.map_or_else(|| Ok(cells.collect()), Err)));
        }
    }
    rows
}

#[test]
fn a_row_has_the_same_line_cells_and_faults_whichever_columns_are_read() {
    let mut random = fastrand::Rng::with_seed(1);
    let [usual, odd] = [USUAL, ODD].map(|cells| cells.split('|').collect::<Vec<_>>());
    for round in 0..60 {
        let separator = [",", ";", "\t"][round % 3];
        let options = ReadOptions::default().separator(separator.parse().unwrap()).unwrap().header(true).skip_lines(0);
        let options = options.keep_quotes(round % 5 == 0).keep_spaces(round % 4 == 0);
        let mut text = ("a|b|c|d\n".to_owned() + &"1|x|2,5|\"y\"\n".repeat(9)).replace('|', separator);
        for _ in 0..600 {
            let count = [4, 4, 4, 4, 4, 3, 5][random.usize(..7)];
            let cell = |_| *if random.u8(..) == 0 { random.choice(&odd) } else { random.choice(&usual) }.unwrap();
            text += &((0..count).map(cell).collect::<Vec<_>>().join(separator) + ["\n", "\r\n"][round % 2]);
        }
        let columns: Vec<_> = COLUMNS.into_iter().filter(|_| random.bool()).collect();
        // Lines are taken one by one where a read gives more than the longest record.
        let careful = read(&text, u64::MAX, &options, 4000, &columns);
        assert!(careful.iter().any(|row| row.2.is_ok()) && careful.iter().any(|row| row.2.is_err()));
        let quick = read(&text, random.u64(50..1000), &options, 4000, &columns);
        assert_eq!(quick.iter().zip(&careful).find(|(quick, careful)| quick != careful), None, "round {round}");
        assert_eq!(quick.len(), careful.len());
    }
}
