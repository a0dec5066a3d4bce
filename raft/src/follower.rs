//! Log replication, on the follower's side (§5.3).

use crate::{Entry, Index, Message, NodeId, Payload, Position, Raft, Record, Role};

impl<C: Clone, S: Clone> Raft<C, S> {
    /// §5.2: word from the current term's leader ends a candidacy and puts off the next.
    #[inline]
    pub(crate) fn follow(&mut self, leader: NodeId) {
        if self.role != Role::Follower {
            self.step_down();
        }
        self.leader = Some(leader);
        self.drafted = false;
        self.loyal_until = self.now + self.config.election_timeout_min;
        self.reset_election_timer();
    }

    pub(crate) fn handle_append(
        &mut self,
        from: NodeId,
        prev: Position,
        entries: &[Entry<C>],
        leader_commit: Index,
        round: u64,
    ) {
        self.follow(from);
        let anchored = planted!(self, AnchorAtZero) && prev.index == Index(0);
        if prev.index < self.log().base().index && !anchored {
            // Compacted entries cannot be compared, but what is committed matches any later leader.
            return self.acknowledge(from, self.commit, round);
        }
        if !self.joins_log(prev) && !anchored {
            return self.reject(from, prev.index, self.retry_index(prev.index), round);
        }
        if planted!(self, TruncateAlways) && prev.index < self.log().last_index() {
            self.truncate(prev.index + 1);
        }
        let mut verified = prev.index;
        for entry in entries {
            verified = verified + 1;
            // Only a conflict cuts the log: this append may be older than the entries after it.
            match self.log().term_at(verified) {
                Some(term) if term == entry.term => continue,
                Some(_) => self.truncate(verified),
                None => {}
            }
            self.append(entry.clone());
        }
        self.learn_commit(leader_commit, verified);
        self.acknowledge(from, verified, round);
    }

    /// The consistency check, from which Log Matching follows by induction.
    fn joins_log(&self, prev: Position) -> bool {
        if planted!(self, RejectAtSnapshotBoundary) && self.log().is_empty() {
            return self.log().base().index == Index(0) && prev.index == Index(0);
        }
        let term = self.log().term_at(prev.index);
        term.is_some_and(|term| term == prev.term || planted!(self, SkipPrevTermCheck))
    }

    /// Backtracks past the whole conflicting term at once, though not into what is committed.
    fn retry_index(&self, rejected: Index) -> Index {
        let Some(conflict) = self.log().term_at(rejected) else {
            return self.log().last_index() + 1;
        };
        let suspects = self.log().between(self.commit, rejected).rev();
        let first = suspects.take_while(|(_, entry)| entry.term == conflict).last();
        first.map_or(rejected, |(index, _)| index)
    }

    #[inline]
    pub(crate) fn acknowledge(&mut self, to: NodeId, matched: Index, round: u64) {
        let durable = if planted!(self, AckBeforeSync) { Index(0) } else { matched };
        let reply = Message::Accepted { term: self.term(), matched, round };
        self.outbox.send_when_holding(durable, to, reply);
    }

    pub(crate) fn reject(&mut self, to: NodeId, prev: Index, retry: Index, round: u64) {
        self.outbox.send(to, Message::Rejected { term: self.term(), prev, retry, round });
    }

    #[inline]
    pub(crate) fn append(&mut self, entry: Entry<C>) {
        let index = self.log().last_index() + 1;
        // §6: a configuration acts as soon as it is in the log.
        if let Payload::Membership(membership) = entry.payload
            && !self.configures_on_apply()
        {
            self.activate_membership(index, membership);
        }
        self.write(Record::Append(index, entry));
    }

    fn truncate(&mut self, from: Index) {
        self.write(Record::Truncate(from));
        // Thesis §4.1: losing a configuration entry brings back the one before.
        if from <= self.membership_index && !planted!(self, ConfigSurvivesTruncation) {
            self.reload_membership();
        }
    }
}
