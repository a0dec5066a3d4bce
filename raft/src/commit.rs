//! Committing entries (§5.3, §5.4.2), and handing them to the state machine.

use crate::{Entry, Index, Payload, Raft};

impl<C: Clone, S: Clone> Raft<C, S> {
    /// Whether [`Self::poll_committed`] has an entry to give.
    pub fn has_unapplied(&self) -> bool {
        let limit = if planted!(self, ApplyBeforeCommit) { Index(u64::MAX) } else { self.commit };
        self.applied < limit && self.log().get(self.applied + 1).is_some()
    }

    /// The next committed entry, which counts as applied from now on. The host may lag as it likes.
    pub fn poll_committed(&mut self) -> Option<(Index, &Entry<C>)> {
        if !self.has_unapplied() {
            return None;
        }
        self.applied = self.applied + 1;
        if self.configures_on_apply()
            && let Payload::Membership(membership) = self.log().get(self.applied)?.payload
        {
            self.activate_membership(self.applied, membership);
        }
        Some((self.applied, self.log().get(self.applied)?))
    }

    /// Until then, a leader does not know how much of its log is committed (§8).
    pub(crate) fn has_committed_in_term(&self) -> bool {
        self.commit >= self.lead.term_start
    }

    pub(crate) fn advance_commit(&mut self) {
        // Thesis §10.2.1: the leader's copy counts only once it is durable.
        let own = self.outbox.durable_index();
        let replicated = Index(self.quorum_value(own.0, |progress| progress.matched.0));
        // §5.4.2: an earlier term's entry can be overwritten even when a quorum holds it.
        let own_term = replicated >= self.lead.term_start || planted!(self, CommitOldTerms);
        if replicated > self.commit && own_term {
            self.commit = replicated;
            self.serve_reads();
            self.finish_membership_change();
        }
    }

    /// Figure 2: past `verified`, a follower's entries may differ from those that were committed.
    pub(crate) fn learn_commit(&mut self, leader_commit: Index, verified: Index) {
        let mut cap = verified;
        if planted!(self, CommitPastNewEntries) {
            cap = self.log().last_index();
        }
        if planted!(self, UncappedLeaderCommit) {
            cap = leader_commit;
        }
        self.commit = self.commit.max(leader_commit.min(cap));
    }
}
