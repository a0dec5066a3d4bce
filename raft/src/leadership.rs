//! Taking office, keeping it and leaving it.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use crate::progress::Progress;
use crate::reads::PendingRead;
use crate::{Index, NodeId, NodeSet, Payload, Raft, Role, Time};

/// State that lasts for one term in office, and means nothing in other roles.
#[derive(Clone, Debug, Default)]
pub(crate) struct Leadership {
    /// The index of the election no-op.
    pub(crate) term_start: Index,
    /// The nodes being replicated to.
    pub(crate) followers: NodeSet,
    /// Indexed by node id, and filled in for every member.
    progress: Vec<Progress>,
    /// Stamped on every append. A reply with a later round than some moment's was asked for since.
    pub(crate) round: u64,
    /// The latest round that went to every follower.
    pub(crate) round_broadcast: u64,
    /// Recent rounds, oldest first, each with the end of the lease that a quorum's answer gives.
    pub(crate) leases: VecDeque<(u64, Time)>,
    /// In order of arrival.
    pub(crate) reads: VecDeque<PendingRead>,
    /// When the transfer under way is given up.
    pub(crate) transfer_deadline: Option<Time>,
    /// A transfer was started in this term.
    pub(crate) lease_forfeited: bool,
}

impl Leadership {
    #[inline]
    pub(crate) fn progress(&self, node: NodeId) -> &Progress {
        &self.progress[usize::from(node.0)]
    }

    #[inline]
    pub(crate) fn progress_mut(&mut self, node: NodeId) -> &mut Progress {
        &mut self.progress[usize::from(node.0)]
    }

    /// Forgets whatever was known of `node`.
    pub(crate) fn reset_progress(&mut self, node: NodeId, next: Index, now: Time) {
        let slots = self.progress.len().max(usize::from(node.0) + 1);
        self.progress.resize_with(slots, Progress::default);
        *self.progress_mut(node) = Progress::new(next, self.round, now);
    }
}

impl<C: Clone, S: Clone> Raft<C, S> {
    pub(crate) fn become_leader(&mut self) {
        self.role = Role::Leader;
        self.leader = Some(self.id());
        self.deadline = self.now + self.config.heartbeat_interval;
        let term_start = self.log().last_index() + 1;
        let followers = self.membership.members().without(self.id());
        let progress = Vec::with_capacity(followers.len() + 1);
        self.lead = Leadership { term_start, followers, progress, ..Leadership::default() };
        self.start_round();
        for follower in followers.iter() {
            self.lead.reset_progress(follower, term_start, self.now);
        }
        // §8: earlier terms' entries commit only beneath one of this term.
        self.append_own(Payload::Noop);
    }

    /// Becomes a follower in the current term. Pending reads are never answered.
    pub(crate) fn step_down(&mut self) {
        if self.is_leader() {
            self.reset_election_timer();
            if !planted!(self, TransferFlagStuck) {
                self.transferee = None;
            }
        }
        self.role = Role::Follower;
        self.leader = None;
    }

    pub(crate) fn handle_heartbeat_timeout(&mut self) {
        // Thesis §6.2: a leader that cannot commit must not hold on to clients and followers.
        if self.config.check_quorum && !self.heard_quorum_within(self.config.election_timeout_max) {
            return self.step_down();
        }
        self.deadline = self.now + self.config.heartbeat_interval;
        self.broadcast_heartbeat();
        self.tick_transfer();
        self.serve_reads();
        self.finish_membership_change();
    }

    pub(crate) fn heard_quorum_within(&self, span: u64) -> bool {
        let mut heard = NodeSet::EMPTY;
        for (at, progress) in self.lead.progress.iter().enumerate() {
            heard.0 |= u32::from(self.now < progress.heard + span) << at;
        }
        heard.insert(self.id());
        self.membership.has_quorum(heard)
    }

    /// The highest value that a quorum has reached. The leader's `own` counts only if it is a voter
    /// (thesis §4.2.2).
    #[inline]
    pub(crate) fn quorum_value(&self, own: u64, value: impl Fn(&Progress) -> u64) -> u64 {
        self.membership.quorum_value(|node| {
            let theirs = self.lead.progress.get(usize::from(node.0)).map_or(0, &value);
            select_unpredictable(node == self.id(), own, theirs)
        })
    }
}
