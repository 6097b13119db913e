//! A compressed body, unpacked within the limit on its size.

use std::io::Read;

use bytesize::ByteSize;
use flate2::read::MultiGzDecoder;

use super::spool::{Room, Whole};
use crate::server::Problem;

/// A packed file may be packed once more for the transfer.
const LAYERS: usize = 2;

/// The body with no compression left, so that no reader after this one can inflate it.
pub(super) fn unpack(mut body: Whole, room: &Room, most: usize) -> Result<Whole, Problem> {
    for layer in 0.. {
        let mut magic = Vec::new();
        body.reader()?.take(4).read_to_end(&mut magic).map_err(Problem::internal)?;
        let (name, mut packed): (_, querier_io::Bytes) = match magic[..] {
            [0x1F, 0x8B, ..] => ("gzip", Box::new(MultiGzDecoder::new(body.reader()?))),
            [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => {
                ("zstd", Box::new(zstd::Decoder::new(body.reader()?).map_err(Problem::internal)?))
            }
            _ => break,
        };
        if layer == LAYERS {
            return Err(Problem::invalid(format_args!("the body is compressed more than {LAYERS} times over")));
        }
        let (mut unpacked, mut buffer) = (room.spool(), vec![0; 128 << 10]);
        let damaged = |error| Problem::invalid(format_args!("the body's {name} is cut off or damaged: {error}"));
        while let count @ 1.. = packed.read(&mut buffer).map_err(damaged)? {
            if unpacked.len() + count > most {
                return Err(Problem::too_large(format_args!(
                    "the body unpacks to more than the limit of {} (--max-body-size); send it in parts",
                    ByteSize(most as u64)
                )));
            }
            unpacked.add(&buffer[..count])?;
        }
        body = unpacked.finish();
    }
    Ok(body)
}
