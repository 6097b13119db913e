//! Two questions about 32 bytes, answered with AVX2 or with plain words.

use std::fmt;
use std::ops::Range;

use super::keys::Id;
use super::walk::Walk;

pub(super) const WIDTH: usize = 32;
pub(super) type Chunk = [u8; WIDTH];

/// A set of instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Instructions(Choice);

#[derive(Clone, Copy, Debug)]
enum Choice {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
}

impl Instructions {
    /// Every set that this processor has, the fastest last.
    pub fn all() -> impl Iterator<Item = Self> {
        let choices = [
            Some(Choice::Portable),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Choice::Avx2),
        ];
        choices.into_iter().flatten().map(Self)
    }

    pub(super) fn best() -> Self {
        Self::all().last().unwrap_or(Self(Choice::Portable))
    }

    pub(super) fn scan(self, walk: &mut Walk<'_>, starts: Range<usize>) -> usize {
        match self.0 {
            Choice::Portable => walk.lines(Portable, starts),
            #[cfg(target_arch = "x86_64")]
            Choice::Avx2(avx2) => walk.lines(avx2, starts),
        }
    }
}

impl fmt::Display for Instructions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self.0, Choice::Portable) { "portable" } else { "AVX2" })
    }
}

/// Asks for the two ends of a value to be brought into the cache, and does not wait for it.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<i8>();
    prefetch_line(first);
    if size_of_val(value) > align_of_val(value) {
        prefetch_line(first.wrapping_add(size_of_val(value) - 1));
    }
}

#[inline(always)]
fn prefetch_line(_place: *const i8) {
    // SAFETY: every x86-64 has SSE, and a prefetch reads nothing, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_place);
    }
}

/// Each question's answer has one bit for each byte, the first byte's lowest.
pub(super) trait Simd: Copy {
    /// Which bytes are a quote, a backslash or a control character.
    fn string_stops(self, bytes: &Chunk) -> u32;
    /// Which bytes are the same in both.
    fn equal(self, a: &Chunk, b: &Chunk) -> u32;

    /// [`Walk::object`], compiled for these instructions. The walk recurses only through this and `array`.
    fn object(self, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize>;
    /// [`Walk::array`], compiled for these instructions.
    fn array(self, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize>;
}

#[derive(Clone, Copy)]
struct Portable;

pub(super) const ONES: u64 = u64::MAX / 255;

/// The top bit of each byte that is below `bound`, which is at most 128.
#[inline(always)]
fn below(word: u64, bound: u8) -> u64 {
    !(((word & (ONES * 0x7F)) + ONES * u64::from(0x80 - bound)) | word) & (ONES * 0x80)
}

#[inline(always)]
fn is(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

#[inline(always)]
fn words(bytes: &Chunk) -> [u64; 4] {
    let (words, _) = bytes.as_chunks();
    std::array::from_fn(|word| u64::from_le_bytes(words[word]))
}

/// Packs the top bits of the bytes.
#[inline(always)]
fn gather(flags: [u64; 4]) -> u32 {
    u32::from_le_bytes(flags.map(|word| (word.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8))
}

impl Simd for Portable {
    #[inline(always)]
    fn string_stops(self, bytes: &Chunk) -> u32 {
        gather(words(bytes).map(|word| is(word, b'"') | is(word, b'\\') | below(word, b' ')))
    }

    #[inline(always)]
    fn equal(self, a: &Chunk, b: &Chunk) -> u32 {
        let (a, b) = (words(a), words(b));
        gather(std::array::from_fn(|word| below(a[word] ^ b[word], 1)))
    }

    #[inline(never)]
    fn object(self, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize> {
        walk.object(self, key, at, depth)
    }

    #[inline(never)]
    fn array(self, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize> {
        walk.array(self, key, at, depth)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i, _mm256_cmpeq_epi8, _mm256_cmpgt_epi8, _mm256_loadu_si256, _mm256_movemask_epi8, _mm256_or_si256,
        _mm256_set1_epi8, _mm256_xor_si256,
    };

    use super::{Chunk, Id, Simd, Walk};

    /// Proof that the processor has AVX2, BMI1 and BMI2: only `detect` makes one.
    #[derive(Clone, Copy, Debug)]
    pub(super) struct Avx2(());

    impl Avx2 {
        pub(super) fn detect() -> Option<Self> {
            (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2"))
                .then_some(Self(()))
        }

        #[inline(always)]
        fn load(self, bytes: &Chunk) -> __m256i {
            // SAFETY: `self` proves AVX2, and a chunk is as long as the vector, which need not be aligned.
            unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
        }
    }

    impl Simd for Avx2 {
        #[inline(always)]
        fn string_stops(self, bytes: &Chunk) -> u32 {
            let bytes = self.load(bytes);
            // SAFETY: `self` proves AVX2.
            unsafe {
                // Flipping this bit swaps the quote with the space, and keeps the control characters among
                // themselves. Flipping the top bit too makes the signed comparison an unsigned one.
                let flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(0x82_u8 as i8));
                let quote_or_control = _mm256_cmpgt_epi8(_mm256_set1_epi8(0xA1_u8 as i8), flipped);
                let backslash = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'\\' as i8));
                _mm256_movemask_epi8(_mm256_or_si256(quote_or_control, backslash)) as u32
            }
        }

        #[inline(always)]
        fn equal(self, a: &Chunk, b: &Chunk) -> u32 {
            // SAFETY: `self` proves AVX2.
            unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.load(a), self.load(b))) as u32 }
        }

        #[inline(always)]
        fn object(self, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize> {
            // SAFETY: `self` proves the features.
            unsafe { object(self, walk, key, at, depth) }
        }

        #[inline(always)]
        fn array(self, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize> {
            // SAFETY: `self` proves the features.
            unsafe { array(self, walk, key, at, depth) }
        }
    }

    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn object(simd: Avx2, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize> {
        walk.object(simd, key, at, depth)
    }

    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn array(simd: Avx2, walk: &mut Walk<'_>, key: Id, at: usize, depth: usize) -> Option<usize> {
        walk.array(simd, key, at, depth)
    }
}
