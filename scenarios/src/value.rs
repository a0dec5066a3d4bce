//! The values of the key-value workload.

use std::fmt;
use std::num::NonZeroU32;

use escapement::linearizability::Appendable;

const SCRAMBLE: u32 = 0x9e37_79b1;
/// How many earlier states a value remembers, at four bits each.
const TRAIL: u32 = 8;

/// A string of tokens, kept as a rolling hash so that entries stay small and `Copy`.
///
/// One token prints as `v7`, and a string of three as `v7a0c12e4×3`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    len: NonZeroU32,
    hash: u32,
    /// A few bits of the hash after each of the latest appends, newest lowest.
    trail: u32,
}

impl Value {
    /// A string of one token. Only these can be appended.
    pub const fn token(token: u32) -> Self {
        Self { len: NonZeroU32::MIN, hash: token, trail: token.wrapping_mul(SCRAMBLE) >> 28 }
    }

    pub(crate) fn to_words(self) -> [u32; 3] {
        [self.len.get(), self.hash, self.trail]
    }

    /// The reverse of [`to_words`](Self::to_words). Zeros give no value.
    pub(crate) fn from_words([len, hash, trail]: [u32; 3]) -> Option<Self> {
        Some(Self { len: NonZeroU32::new(len)?, hash, trail })
    }
}

impl Appendable for Value {
    #[inline]
    fn append(&mut self, suffix: &Self) {
        self.len = self.len.saturating_add(1);
        self.hash =
            (self.hash.wrapping_mul(SCRAMBLE).rotate_left(15) ^ suffix.hash).wrapping_mul(SCRAMBLE);
        self.trail = self.trail << 4 | self.hash >> 28;
    }

    #[inline]
    fn may_start_with(&self, prefix: &Self) -> bool {
        match self.len.get().checked_sub(prefix.len.get()) {
            None => false,
            Some(0) => self == prefix,
            Some(appends @ 1..TRAIL) => {
                (self.trail >> (4 * appends) ^ prefix.trail) << (4 * appends) == 0
            }
            Some(_) => true,
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.len.get() {
            1 => write!(f, "v{}", self.hash),
            len => write!(f, "v{:08x}×{len}", self.hash),
        }
    }
}
