//! The library's `Storage`: a cache in memory, written through to the kit's disk.

use protobuf::Message as _;
use raft::eraftpb as pb;
use raft::{GetEntriesContext, RaftState, StorageError};

use super::{Io, codec};
use crate::{Index, Membership, Payload, Position, Record, Snapshot, Term};

pub(super) struct Log {
    /// What the node booted with.
    initial: RaftState,
    /// The position before the first entry.
    base: Position,
    entries: Vec<pb::Entry>,
    commit: u64,
    pub snapshot: Option<Snapshot>,
}

impl Log {
    /// Reads the disk, and restores its snapshot.
    pub fn recover(io: &mut Io, first: Membership) -> Self {
        let store = &io.storage().store;
        let (snapshot, covered) = (store.snapshot.clone(), store.snapshot_position());
        // A crash in mid-install leaves the new snapshot with the old log.
        if !store.log.contains(covered) {
            io.write(Record::ResetLog(covered));
        }
        snapshot.iter().for_each(|snapshot| io.restore(snapshot));

        let disk = io.storage();
        let (stored, commit) = (disk.store.hard_state, disk.commit.max(covered.index).0);
        let (term, vote) = (stored.term.0, stored.vote.map_or(0, codec::id));
        let mut membership = snapshot.as_ref().map_or(first, |snapshot| snapshot.membership);
        let hard_state = pb::HardState { term, vote, commit, ..Default::default() };
        let initial = RaftState::new(hard_state, codec::conf_state(membership));
        // A change is rebuilt from the configuration before it, which is known from the snapshot on.
        let entries = disk.store.log.between(covered.index, disk.store.log.last_index());
        let entries = entries.map(|(index, entry)| {
            let mut proto = pb::Entry { term: entry.term.0, index: index.0, ..Default::default() };
            match entry.payload {
                Payload::Noop => {}
                Payload::Command(command) => proto.data = command.to_bytes().to_vec().into(),
                Payload::Membership(next) => {
                    let change = codec::change(std::mem::replace(&mut membership, next), next);
                    proto.entry_type = pb::EntryType::EntryConfChangeV2;
                    proto.data = change.write_to_bytes().expect("a change encodes").into();
                    proto.context = codec::context(next).into();
                }
            }
            proto
        });
        Self { initial, base: covered, entries: entries.collect(), commit, snapshot }
    }

    #[inline]
    fn last(&self) -> u64 {
        self.base.index.0 + self.entries.len() as u64
    }

    #[inline]
    fn offset(&self, index: u64) -> usize {
        (index - self.base.index.0 - 1) as usize
    }

    /// Whether a change of membership lies after `after` and up to `through`.
    #[inline]
    pub fn has_change(&self, after: u64, through: u64) -> bool {
        let [from, to] = [after, through].map(|at| at.saturating_sub(self.base.index.0) as usize);
        self.entries[from..to].iter().any(codec::is_change)
    }

    #[inline]
    pub fn append(&mut self, io: &mut Io, entry: pb::Entry) {
        self.truncate(io, entry.index);
        io.write(Record::Append(Index(entry.index), codec::entry(&entry)));
        self.entries.push(entry);
    }

    #[inline]
    fn truncate(&mut self, io: &mut Io, from: u64) {
        if from <= self.last() {
            io.write(Record::Truncate(Index(from)));
            self.entries.truncate(self.offset(from));
        }
    }

    #[inline]
    pub fn commit(&mut self, io: &mut Io, index: u64) {
        if index > self.commit {
            self.commit = index;
            io.write_commit(Index(index));
        }
    }

    /// Replaces the log and the state machine with a leader's snapshot.
    pub fn install(&mut self, io: &mut Io, snapshot: Snapshot) {
        io.write(Record::Snapshot(snapshot.clone()));
        io.write(Record::ResetLog(snapshot.last));
        io.restore(&snapshot);
        self.entries.clear();
        (self.base, self.snapshot) = (snapshot.last, Some(snapshot));
    }

    /// Stores this node's own snapshot, and keeps the last `keep` entries that it covers.
    pub fn compact(&mut self, io: &mut Io, snapshot: Snapshot, keep: u64) {
        let through = snapshot.last.index.0.saturating_sub(keep);
        io.write(Record::Snapshot(snapshot.clone()));
        self.snapshot = Some(snapshot);
        if through > self.base.index.0 {
            io.write(Record::Compact(Index(through)));
            let offset = self.offset(through);
            self.base = Position { term: Term(self.entries[offset].term), index: Index(through) };
            self.entries.drain(..=offset);
        }
    }
}

impl raft::Storage for Log {
    fn initial_state(&self) -> raft::Result<RaftState> {
        Ok(self.initial.clone())
    }

    #[inline]
    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        _: GetEntriesContext,
    ) -> raft::Result<Vec<pb::Entry>> {
        if low <= self.base.index.0 {
            return Err(StorageError::Compacted.into());
        }
        let most = max_size.into().map_or(u64::MAX, |bytes| (bytes / codec::ENTRY_BYTES).max(1));
        Ok(self.entries[self.offset(low)..][..(high - low).min(most) as usize].to_vec())
    }

    #[inline]
    fn term(&self, index: u64) -> raft::Result<u64> {
        match index.checked_sub(self.base.index.0) {
            None => Err(StorageError::Compacted.into()),
            Some(0) => Ok(self.base.term.0),
            Some(_) if index > self.last() => Err(StorageError::Unavailable.into()),
            Some(_) => Ok(self.entries[self.offset(index)].term),
        }
    }

    #[inline]
    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.base.index.0 + 1)
    }

    #[inline]
    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last())
    }

    fn snapshot(&self, _: u64, _: u64) -> raft::Result<pb::Snapshot> {
        let snapshot =
            self.snapshot.as_ref().ok_or(StorageError::SnapshotTemporarilyUnavailable)?;
        let mut proto = pb::Snapshot::default();
        let metadata = proto.mut_metadata();
        (metadata.index, metadata.term) = (snapshot.last.index.0, snapshot.last.term.0);
        metadata.set_conf_state(codec::conf_state(snapshot.membership));
        Ok(proto)
    }
}
