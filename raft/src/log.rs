//! The replicated log, less what has been compacted.

use crate::{Index, Membership, Position, Term};

/// Logs are rarely short, so they skip the first few doublings.
const GROWTH_MIN: usize = 32;

/// What an entry carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Payload<C> {
    /// A new leader's first entry, which commits those before it (§8).
    Noop,
    /// A command for the state machine.
    Command(C),
    /// A configuration, in force as soon as it is appended (§6).
    Membership(Membership),
}

/// One entry of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry<C> {
    /// The term of the leader that created it.
    pub term: Term,
    /// What it carries.
    pub payload: Payload<C>,
}

/// Consecutive entries that follow a base position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log<C> {
    base: Position,
    entries: Vec<Entry<C>>,
}

impl<C> Default for Log<C> {
    fn default() -> Self {
        Self { base: Position::default(), entries: Vec::new() }
    }
}

impl<C> Log<C> {
    /// The position just before the first entry held; zero if nothing was compacted.
    pub fn base(&self) -> Position {
        self.base
    }

    /// The position of the last entry, or the base if none is held.
    pub fn last(&self) -> Position {
        Position {
            term: self.entries.last().map_or(self.base.term, |entry| entry.term),
            index: self.last_index(),
        }
    }

    /// The index of [`Self::last`].
    pub fn last_index(&self) -> Index {
        Index(self.base.index.0 + self.entries.len() as u64)
    }

    /// How many entries are held.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether no entry is held.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entry at `index`, if it is held.
    pub fn get(&self, index: Index) -> Option<&Entry<C>> {
        // An index at or below the base wraps round to an offset past any end.
        let offset = index.0.wrapping_sub(self.base.index.0 + 1);
        self.entries.get(usize::try_from(offset).ok()?)
    }

    /// The term at `index`, known for the entries held and for the base.
    pub fn term_at(&self, index: Index) -> Option<Term> {
        if index == self.base.index {
            return Some(self.base.term);
        }
        self.get(index).map(|entry| entry.term)
    }

    /// Whether `position` is the base or one of the entries held.
    pub fn contains(&self, position: Position) -> bool {
        self.term_at(position.index) == Some(position.term)
    }

    /// The entries held, with their indexes.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Index, &Entry<C>)> + ExactSizeIterator {
        self.between(Index(0), self.last_index())
    }

    /// The entries held after `after` and up to `through`, with their indexes.
    pub fn between(
        &self,
        after: Index,
        through: Index,
    ) -> impl DoubleEndedIterator<Item = (Index, &Entry<C>)> + ExactSizeIterator {
        let first = after.max(self.base.index) + 1;
        let entries = self.slice(after, through).iter().enumerate();
        entries.map(move |(offset, entry)| (first + offset as u64, entry))
    }

    pub(crate) fn slice(&self, after: Index, through: Index) -> &[Entry<C>] {
        &self.entries[self.held_through(after.min(through))..self.held_through(through)]
    }

    /// How many of the entries held are at or below `index`.
    fn held_through(&self, index: Index) -> usize {
        (index.min(self.last_index()) - self.base.index.0).0 as usize
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: Entry<C>) {
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve(GROWTH_MIN);
        }
        self.entries.push(entry);
    }

    pub(crate) fn truncate(&mut self, from: Index) {
        self.entries.truncate(self.held_through(from - 1));
    }

    pub(crate) fn compact(&mut self, through: Index) {
        let count = self.held_through(through);
        if let Some(entry) = self.entries.drain(..count).next_back() {
            self.base = Position { term: entry.term, index: self.base.index + count as u64 };
        }
    }

    pub(crate) fn reset(&mut self, base: Position) {
        self.base = base;
        self.entries.clear();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_a_log_that_forgets_nothing(
            steps in prop::collection::vec((0..5u8, 0..12usize), 0..40),
        ) {
            let mut log = Log::<()>::default();
            let (mut terms, mut base) = (vec![Term(0)], 0);
            for (step, n) in steps {
                match step {
                    0 => {
                        log.truncate(Index(n as u64));
                        terms.truncate(n.max(base + 1));
                    }
                    1 => {
                        log.compact(Index(n as u64));
                        base = n.clamp(base, terms.len() - 1);
                    }
                    _ => {
                        log.push(Entry { term: Term(n as u64), payload: Payload::Noop });
                        terms.push(Term(n as u64));
                    }
                }
                for index in 0..terms.len() + 2 {
                    let expected = terms.get(index).copied().filter(|_| index >= base);
                    prop_assert_eq!(log.term_at(Index(index as u64)), expected);
                }
                let held = log.iter().map(|(index, entry)| (index.0 as usize, entry.term));
                prop_assert!(held.eq(terms.iter().copied().enumerate().skip(base + 1)));
                prop_assert!(log.contains(log.last()));
            }
        }
    }
}
