//! Taking, sending, installing and recovering snapshots (§7).

use crate::{Message, NodeId, Output, Position, Raft, Record, Snapshot};

impl<C: Clone, S: Clone> Raft<C, S> {
    /// Stores `state` as the snapshot at [`Self::applied`], and drops the entries that it covers
    /// but for the last `keep`. Does nothing if no entry was applied since the last snapshot.
    pub fn compact(&mut self, state: S, keep: u64) {
        let index = self.applied;
        let is_newer = index > self.snapshot_position().index;
        let Some(term) = self.log().term_at(index).filter(|_| is_newer) else {
            return;
        };
        let (_, membership) = self.membership_at(index);
        self.write(Record::Snapshot(Snapshot {
            last: Position { term, index },
            membership,
            state,
        }));
        if index - keep > self.log().base().index {
            self.write(Record::Compact(index - keep));
        }
    }

    /// Heartbeats go on meanwhile, and their rejections ask again. Snapshots are large, so one
    /// that brought no progress is repeated only once an election timeout.
    pub(crate) fn send_snapshot(&mut self, to: NodeId) {
        let progress = self.lead.progress_mut(to);
        progress.wait();
        if self.now < progress.snapshot_due {
            return;
        }
        progress.snapshot_due = self.now + self.config.election_timeout_min;
        let snapshot = self.snapshot().expect("a snapshot covers what was compacted").clone();
        let message = Message::Snapshot { term: self.term(), snapshot, round: self.lead.round };
        self.outbox.push(Output::Send(to, message));
    }

    /// Figure 13.
    pub(crate) fn handle_snapshot(&mut self, from: NodeId, snapshot: &Snapshot<S>, round: u64) {
        self.follow(from);
        let last = snapshot.last;
        // A delayed snapshot must not take the state machine back.
        if last.index > self.commit || planted!(self, SnapshotAcceptsStale) {
            // The snapshot goes first: a crash in between must not leave entries in neither place.
            self.write(Record::Snapshot(snapshot.clone()));
            // Entries after a matching one may have been acknowledged, so they stay.
            let joins = self.log().contains(last)
                || (planted!(self, SnapshotKeepsLog) && last.index <= self.log().last_index());
            self.write(if joins { Record::Compact(last.index) } else { Record::ResetLog(last) });
            self.restore(snapshot.clone());
            self.reload_membership();
        }
        self.acknowledge(from, self.commit, round);
    }

    /// Finishes an install that a crash cut short.
    pub(crate) fn recover_snapshot(&mut self) {
        let Some(snapshot) = self.snapshot().cloned() else {
            return;
        };
        if !self.log().contains(snapshot.last) && !planted!(self, SkipSnapshotReconcile) {
            self.write(Record::ResetLog(snapshot.last));
        }
        self.restore(snapshot);
    }

    fn restore(&mut self, snapshot: Snapshot<S>) {
        self.commit = snapshot.last.index;
        self.applied = snapshot.last.index;
        self.outbox.push(Output::Restore(snapshot));
    }
}
