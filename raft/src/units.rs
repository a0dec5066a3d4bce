//! The numbers that Raft must not mix up.

use std::fmt;
use std::ops::{Add, Sub};

macro_rules! unit {
    ($(#[$doc:meta])* $name:ident($raw:ty), $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $raw);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, $format, self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Add<$raw> for $name {
            type Output = Self;
            #[inline]
            fn add(self, amount: $raw) -> Self {
                Self(self.0.saturating_add(amount))
            }
        }

        /// Stops at zero.
        impl Sub<$raw> for $name {
            type Output = Self;
            #[inline]
            fn sub(self, amount: $raw) -> Self {
                Self(self.0.saturating_sub(amount))
            }
        }
    };
}

unit! {
    /// A node's number, below [`NodeSet::CAPACITY`](crate::NodeSet::CAPACITY).
    NodeId(u8), "n{}"
}
unit! {
    /// An election term. The first election is for term 1.
    Term(u64), "{}"
}
unit! {
    /// A place in the log. The first entry is at index 1.
    Index(u64), "{}"
}
unit! {
    /// Microseconds on a node's own monotonic clock.
    Time(u64), "{}µs"
}

/// Identifies an entry, and prints as `index@term`. Of two logs, the one with the greater last
/// position is more up to date (§5.4.1).
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// The term in which the entry was created.
    pub term: Term,
    /// Its place in the log.
    pub index: Index,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@t{}", self.index, self.term)
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
