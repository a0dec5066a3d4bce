//! Sets of nodes, and majorities of them.

use std::fmt;
use std::ops::{BitAnd, BitOr, Sub};

use crate::NodeId;

/// A set of nodes, one bit each.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeSet(pub u32);

impl NodeSet {
    /// Every node id is below this.
    pub const CAPACITY: u8 = 32;
    /// The set of no nodes.
    pub const EMPTY: Self = Self(0);

    #[inline]
    fn bit(node: NodeId) -> u32 {
        1u32.checked_shl(node.0.into()).unwrap_or(0)
    }

    /// Whether `node` is in the set.
    #[inline]
    pub fn contains(self, node: NodeId) -> bool {
        self.0 & Self::bit(node) != 0
    }

    /// Adds `node`. Panics unless its id is below [`Self::CAPACITY`].
    #[inline]
    pub fn insert(&mut self, node: NodeId) {
        assert!(node.0 < Self::CAPACITY, "node ids end at n31, got {node}");
        self.0 |= Self::bit(node);
    }

    /// Takes `node` out, if it is there.
    #[inline]
    pub fn remove(&mut self, node: NodeId) {
        self.0 &= !Self::bit(node);
    }

    /// The set less `node`.
    #[inline]
    #[must_use]
    pub fn without(mut self, node: NodeId) -> Self {
        self.remove(node);
        self
    }

    /// How many nodes there are.
    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The nodes, lowest first.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = NodeId> + Clone {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| NodeId(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }

    #[inline]
    fn has_majority(self, agreeing: NodeSet) -> bool {
        (self & agreeing).len() > self.len() / 2
    }

    /// The highest value that a majority has reached.
    #[inline]
    fn majority_value(self, value: &impl Fn(NodeId) -> u64) -> u64 {
        let mut highest = [0; Self::CAPACITY as usize / 2 + 1];
        let highest = &mut highest[..=self.len() / 2];
        // An insertion sort with no branch that the values decide.
        for mut sinking in self.iter().map(value) {
            for held in &mut *highest {
                (*held, sinking) = (sinking.max(*held), sinking.min(*held));
            }
        }
        highest[highest.len() - 1]
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let mut set = Self::EMPTY;
        nodes.into_iter().for_each(|node| set.insert(node));
        set
    }
}

impl BitOr for NodeSet {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for NodeSet {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for NodeSet {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl fmt::Display for NodeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl fmt::Debug for NodeSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// Who is in the cluster, and who has a say (§6).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Membership {
    /// The voters; during a joint change, the new ones.
    pub voters: NodeSet,
    /// The old voters during a joint change, and otherwise empty.
    pub outgoing: NodeSet,
    /// Nodes that get the log without counting towards `voters` (thesis §4.2.1).
    pub learners: NodeSet,
}

impl Membership {
    /// These voters and nobody else.
    #[inline]
    pub fn of(voters: NodeSet) -> Self {
        Self { voters, ..Self::default() }
    }

    /// Whether decisions need both the old and the new voters.
    #[inline]
    pub fn is_joint(&self) -> bool {
        !self.outgoing.is_empty()
    }

    /// Everyone whose vote counts.
    #[inline]
    pub fn electorate(&self) -> NodeSet {
        self.voters | self.outgoing
    }

    /// Everyone who gets the log.
    #[inline]
    pub fn members(&self) -> NodeSet {
        self.electorate() | self.learners
    }

    /// Whether `agreeing` holds a majority of the voters, and of the outgoing ones if joint.
    #[inline]
    pub fn has_quorum(&self, agreeing: NodeSet) -> bool {
        self.voters.has_majority(agreeing)
            && (!self.is_joint() || self.outgoing.has_majority(agreeing))
    }

    /// The highest value that a quorum has reached.
    #[inline]
    pub(crate) fn quorum_value(&self, value: impl Fn(NodeId) -> u64) -> u64 {
        let reached = self.voters.majority_value(&value);
        if self.is_joint() { reached.min(self.outgoing.majority_value(&value)) } else { reached }
    }
}

impl fmt::Display for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.voters)?;
        if self.is_joint() {
            write!(f, " joint with {}", self.outgoing)?;
        }
        if !self.learners.is_empty() {
            write!(f, " learners {}", self.learners)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn median(set: u32, values: &[u64]) -> u64 {
        let mut sorted: Vec<_> = (0..7).filter(|n| set >> n & 1 == 1).map(|n| values[n]).collect();
        sorted.sort_unstable();
        sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(u64::MAX)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_sorting(
            voters in 1..128u32,
            outgoing in prop_oneof![Just(0), 1..128u32],
            values in prop::array::uniform7(0..6u64),
        ) {
            let membership = Membership { outgoing: NodeSet(outgoing), ..Membership::of(NodeSet(voters)) };
            let expected = median(voters, &values).min(median(outgoing, &values));
            let value = |node: NodeId| values[usize::from(node.0)];
            prop_assert_eq!(membership.quorum_value(value), expected);
            for bar in 0..7 {
                let reached = NodeSet(127).iter().filter(|&node| value(node) >= bar).collect();
                prop_assert_eq!(membership.has_quorum(reached), bar <= expected);
            }
        }
    }
}
