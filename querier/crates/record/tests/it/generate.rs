//! Random JSON, spelt in every way that is allowed, and damage for it.

use fastrand::Rng;

pub(crate) const KEYS: [&str; 8] = ["a", "b", "c", "", "é", "ab", "a key that is longer than one whole vector", "q\""];

const NUMBERS: &str = "0 -0 1 -1 10 0.5 -0.0 1.0 1.50 1e3 1E+3 2.5e-3 0e0 9007199254740993 9223372036854775807 \
    -9223372036854775808 18446744073709551615 123456789012345678 0.1234567890123456 900719925474099.3 \
    123456789012345678901234567890 1234567890123456789012345678901 0.00000000000000000000000000001 \
    123456789012345678901234567890.5 12345678901234567890123456789.5 1.7976931348623157e308 5e-324";

pub(crate) fn object(rng: &mut Rng, depth: usize) -> String {
    // Keys mostly keep one order, so that the scanner's guesses are both right and wrong.
    let keys: Vec<&str> = match rng.u8(..3) {
        0 => (0..rng.usize(..6)).map(|_| KEYS[rng.usize(..KEYS.len())]).collect(),
        _ => KEYS[..rng.usize(..5)].to_vec(),
    };
    let members: Vec<String> =
        keys.iter().map(|key| [space(rng), &string(rng, key), space(rng), ":", &value(rng, depth)].concat()).collect();
    ["{", &members.join(","), space(rng), "}"].concat()
}

pub(crate) fn value(rng: &mut Rng, depth: usize) -> String {
    let json = match rng.u8(..if depth == 0 { 7 } else { 11 }) {
        0 => ["true", "false", "null"][rng.usize(..3)].to_owned(),
        1 => rng.choice(NUMBERS.split_whitespace().collect::<Vec<_>>()).unwrap().to_owned(),
        2 => (rng.i64(..) >> rng.u32(..64)).to_string(),
        3 => format!("{:.*}", rng.usize(1..18), (rng.f64() - 0.5) * 10_f64.powi(rng.i32(..12).max(0))),
        4..7 => {
            let characters: Vec<char> = "abc xyz09{}[],:\"\\/\n\t\u{0}\u{1f}\u{7f}é東🚲".chars().collect();
            let (length, variety) = (rng.usize(..70) >> rng.u8(..4), rng.usize(1..=characters.len()));
            let text: String = (0..length).map(|_| characters[rng.usize(..variety)]).collect();
            string(rng, &text)
        }
        7 => {
            let elements: Vec<String> = (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect();
            ["[", &elements.join(","), space(rng), "]"].concat()
        }
        _ => object(rng, depth - 1),
    };
    [space(rng), &json, space(rng)].concat()
}

fn string(rng: &mut Rng, text: &str) -> String {
    if rng.u8(..12) > 0 {
        return serde_json::to_string(text).unwrap();
    }
    let escapes: String = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
    format!("\"{escapes}\"")
}

fn space(rng: &mut Rng) -> &'static str {
    [" ", " ", "  ", "\t", "\r"].get(rng.usize(..40)).unwrap_or(&"")
}

pub(crate) fn damage(rng: &mut Rng, line: &mut Vec<u8>) {
    let bytes = b"{}[]\",:\\ \t0019.eE+-tfnu\x00\x01\x1f\x7f\x80\xc3\xff";
    let (at, byte) = (rng.usize(..line.len()), bytes[rng.usize(..bytes.len())]);
    match rng.u8(..4) {
        0 => line[at] = byte,
        1 => line.insert(at, byte),
        2 => drop(line.remove(at)),
        _ => line.truncate(at + 1),
    }
}
