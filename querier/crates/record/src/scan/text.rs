//! A block's bytes, and the tokens that are read with no state.

use super::simd::{Chunk, ONES, Simd};

/// Lines that end in a line feed, and then the padding.
///
/// A line feed is never white space here, and ends every token. So no step passes the end of its line, a bad record
/// cannot reach into the next, and a load from any place that is reached stays within the padding.
#[derive(Clone, Copy)]
pub(super) struct Text<'a>(pub(super) &'a str);

impl<'a> Text<'a> {
    #[inline(always)]
    pub(super) fn chunk(self, at: usize) -> &'a Chunk {
        debug_assert!(at + crate::block::PADDING < self.0.len());
        // SAFETY: no step passes a line feed and the lines end with one, so `at` is within the lines. The padding
        // after them is longer than a chunk, which needs no alignment.
        unsafe { &*self.0.as_ptr().add(at).cast() }
    }

    #[inline(always)]
    pub(super) fn byte(self, at: usize) -> u8 {
        self.chunk(at)[0]
    }

    #[inline(always)]
    pub(super) fn word(self, at: usize) -> u64 {
        u64::from_le_bytes(self.chunk(at).as_chunks().0[0])
    }

    pub(super) fn from(self, at: usize) -> &'a [u8] {
        &self.0.as_bytes()[at..]
    }

    /// The end of the value that starts here, if it is a string with no escape, a number with no exponent, or a word.
    #[inline(always)]
    pub(super) fn plain_value(self, simd: impl Simd, at: usize) -> Option<usize> {
        match self.byte(at) {
            b'"' => {
                let stop = self.string_stop(simd, at + 1);
                (self.byte(stop) == b'"').then_some(stop + 1)
            }
            b'1'..=b'9' => self.fraction(self.digits(at)),
            b'-' | b'0' => {
                let first = at + usize::from(self.byte(at) == b'-');
                let end = self.digits(first);
                if (end == first) | ((self.byte(first) == b'0') & (end > first + 1)) {
                    None
                } else {
                    self.fraction(end)
                }
            }
            _ => {
                let word = self.word(at);
                let is_false = word << 24 == u64::from_le_bytes(*b"\0\0\0false");
                let is_short = [b"true", b"null"].map(|short| word as u32 == u32::from_le_bytes(*short));
                (is_false | is_short[0] | is_short[1]).then_some(at + 4 + usize::from(is_false))
            }
        }
    }

    /// The next quote, backslash or control character.
    #[inline(always)]
    pub(super) fn string_stop(self, simd: impl Simd, mut at: usize) -> usize {
        loop {
            let stops = simd.string_stops(self.chunk(at));
            if stops != 0 {
                return at + stops.trailing_zeros() as usize;
            }
            at += size_of::<Chunk>();
        }
    }

    /// Past white space.
    #[inline(always)]
    pub(super) fn blank(self, mut at: usize) -> usize {
        while matches!(self.byte(at), b' ' | b'\t' | b'\r') {
            at += 1;
        }
        at
    }

    /// The end of a number whose whole part ends here.
    #[inline(always)]
    fn fraction(self, whole: usize) -> Option<usize> {
        let end = match self.byte(whole) {
            b',' => return Some(whole),
            b'.' => Some(self.digits(whole + 1)).filter(|&end| end > whole + 1)?,
            _ => whole,
        };
        (self.byte(end) | 0x20 != b'e').then_some(end)
    }

    /// Past digits. Numbers are short, and a word gives its answer sooner than a vector.
    #[inline(always)]
    fn digits(self, mut at: usize) -> usize {
        loop {
            // A carry can only spoil the bytes after one that is no digit.
            let values = self.word(at) ^ (ONES * u64::from(b'0'));
            let stops = (values.wrapping_add(ONES * (0x80 - 10)) | values) & (ONES * 0x80);
            if stops != 0 {
                return at + stops.trailing_zeros() as usize / 8;
            }
            at += 8;
        }
    }
}
