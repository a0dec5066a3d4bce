//! What survives a crash, and the records that change it.

use crate::{Entry, Index, Log, Membership, NodeId, Position, Term};

/// The term and vote, which are written together (Figure 2).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct HardState {
    /// The latest term seen.
    pub term: Term,
    /// Who got this node's vote in that term.
    pub vote: Option<NodeId>,
}

/// The state machine after a committed prefix of the log (§7).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot<S> {
    /// The last entry covered.
    pub last: Position,
    /// The configuration as of that entry.
    pub membership: Membership,
    /// The host's state.
    pub state: S,
}

/// One atomic write. Records form an ordered stream, and a crash may keep any prefix of those
/// that are not yet synced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record<C, S> {
    /// Replaces the term and vote.
    HardState(HardState),
    /// Adds an entry, always just after the last one.
    Append(Index, Entry<C>),
    /// Drops the entries from this index on.
    Truncate(Index),
    /// Replaces the snapshot, and leaves the log alone.
    Snapshot(Snapshot<S>),
    /// Drops the entries through this index.
    Compact(Index),
    /// Replaces the log with an empty one that follows this position.
    ResetLog(Position),
}

/// The result of a stream of records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Store<C, S> {
    /// The term and vote.
    pub hard_state: HardState,
    /// The latest snapshot. After a crash in mid-install, the log may not lead up to it.
    pub snapshot: Option<Snapshot<S>>,
    /// The log.
    pub log: Log<C>,
}

impl<C, S> Default for Store<C, S> {
    fn default() -> Self {
        Self { hard_state: HardState::default(), snapshot: None, log: Log::default() }
    }
}

impl<C, S> Store<C, S> {
    /// Carries out one record. Indexes outside the log are clamped to it.
    #[inline]
    pub fn apply(&mut self, record: Record<C, S>) {
        match record {
            Record::HardState(hard_state) => self.hard_state = hard_state,
            Record::Append(_, entry) => self.log.push(entry),
            Record::Truncate(from) => self.log.truncate(from),
            Record::Snapshot(snapshot) => self.snapshot = Some(snapshot),
            Record::Compact(through) => self.log.compact(through),
            Record::ResetLog(base) => self.log.reset(base),
        }
    }

    /// The last entry that the snapshot covers; zero if there is none.
    pub fn snapshot_position(&self) -> Position {
        self.snapshot.as_ref().map_or_else(Position::default, |snapshot| snapshot.last)
    }
}
