//! The reader of tables. The input is a byte of options, and a file.

use querier_io::{DecimalMark, InputFormat, ReadOptions};

use crate::Target;

/// This target.
pub const TARGET: Target = Target { name: "csv", seeds, run, forges_state: false };

fn seeds() -> Vec<Vec<u8>> {
    let files = [
        "a,b,c\n1,-2.5,x\n2,NA,\"two\r\nlines\"\n3,,\"say \"\"so\"\"\"\n",
        "\u{feff}sep=;\r\nA title\r\n\r\nb;a;a;\r\n1,5;1.500,25; ö ;\r\n;;;\r\n2;3;4;5\r\n",
        "1\t2\ttrue\n3\t4\tfalse\n",
        "b | a\r007 | 1e5\r\"open",
    ];
    files.iter().flat_map(|file| [0, 0b111].map(|options| [&[options], file.as_bytes()].concat())).collect()
}

fn run(input: &[u8]) {
    let [bits, file @ ..] = input else { return };
    let bit = |number: u8| bits >> number & 1 == 1;
    let options = ReadOptions::default().format(if bit(7) { InputFormat::Tsv } else { InputFormat::Csv });
    let options = options.short_rows(bit(0)).keep_spaces(bit(1)).keep_na(bit(2)).keep_quotes(bit(3));
    let options = if bit(4) { options.header(bit(5)).skip_lines(0) } else { options };
    super::reader::check(file, &if bit(6) { options.decimal_mark(DecimalMark::Comma) } else { options });
}
