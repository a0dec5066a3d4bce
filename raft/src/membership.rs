//! Membership changes: one server at a time (thesis §4.1), or by joint consensus (§6).

use crate::{Index, Membership, NodeSet, Payload, Raft, Refusal, Time};

pub(crate) fn is_valid(voters: NodeSet, learners: NodeSet) -> bool {
    !voters.is_empty() && (voters & learners).is_empty()
}

impl<C: Clone, S: Clone> Raft<C, S> {
    /// Starts a change to these voters and learners. It is direct if at most one voter differs.
    /// Otherwise it passes through a joint configuration, which the leader leaves by itself.
    pub fn change_membership(
        &mut self,
        now: Time,
        voters: NodeSet,
        learners: NodeSet,
    ) -> Result<(), Refusal> {
        self.input(now, |raft| {
            let old = raft.membership.voters;
            let differing = (voters - old) | (old - voters);
            raft.start_change(voters, learners, differing.len() > 1)
        })
    }

    /// Whether configurations act when applied, and not when appended. Only a planted bug does so.
    pub fn configures_on_apply(&self) -> bool {
        planted!(self, ConfigOnCommit)
    }

    fn start_change(
        &mut self,
        voters: NodeSet,
        learners: NodeSet,
        joint: bool,
    ) -> Result<(), Refusal> {
        self.require_open_log()?;
        if !is_valid(voters, learners) {
            return Err(Refusal::InvalidMembership);
        }
        // Thesis §4.1: only neighbouring configurations are sure to have overlapping quorums.
        let unsettled = self.has_unsettled_membership() && !planted!(self, ConfigConcurrent);
        if unsettled || self.membership.is_joint() {
            return Err(Refusal::ChangeInProgress);
        }
        // An earlier leader's change may survive on another node until this term has a commit.
        let hasty = planted!(self, ConfigBeforeOwnCommit) && !joint;
        if !self.has_committed_in_term() && !hasty {
            return Err(Refusal::NothingCommittedInTerm);
        }
        let outgoing = if joint { self.membership.voters } else { NodeSet::EMPTY };
        self.append_own(Payload::Membership(Membership { voters, outgoing, learners }));
        Ok(())
    }

    fn has_unsettled_membership(&self) -> bool {
        if self.configures_on_apply() {
            return self.membership_at(self.log().last_index()).0 > self.applied;
        }
        self.membership_index > self.commit
    }

    /// Takes the leader's next step, once its configuration is committed.
    #[inline]
    pub(crate) fn finish_membership_change(&mut self) {
        let at_rest = !self.membership.is_joint() && self.membership.voters.contains(self.id());
        if at_rest || !self.has_committed_in_term() || self.has_unsettled_membership() {
            return;
        }
        if self.membership.is_joint() {
            let membership = Membership { outgoing: NodeSet::EMPTY, ..self.membership };
            self.append_own(Payload::Membership(membership));
        } else {
            // Thesis §4.2.2: a removed leader goes now, having passed the commit index on.
            self.broadcast_heartbeat();
            self.step_down();
        }
    }

    pub(crate) fn activate_membership(&mut self, index: Index, membership: Membership) {
        let previous = std::mem::replace(&mut self.membership, membership);
        self.previous_electorate = previous.electorate();
        self.membership_index = index;
        if !self.is_leader() {
            return;
        }
        let others = membership.members().without(self.id());
        self.lead.followers = self.lead.followers & others;
        for added in (others - previous.members()).iter() {
            self.lead.reset_progress(added, index, self.now);
            if !planted!(self, NoProgressForNewMember) {
                self.lead.followers.insert(added);
            }
        }
    }

    /// Works the configuration out afresh, after the log has lost entries or been loaded.
    pub(crate) fn reload_membership(&mut self) {
        let horizon =
            if self.configures_on_apply() { self.applied } else { self.log().last_index() };
        (self.membership_index, self.membership) = self.membership_at(horizon);
        self.previous_electorate = self.membership_at(self.membership_index - 1).1.electorate();
    }

    /// The configuration as of `index` or of the snapshot, whichever is later, and its source.
    pub(crate) fn membership_at(&self, index: Index) -> (Index, Membership) {
        let covered = self.snapshot_position().index;
        for (index, entry) in self.log().between(covered, index).rev() {
            if let Payload::Membership(membership) = entry.payload {
                return (index, membership);
            }
        }
        (covered, self.snapshot().map_or(self.config.membership, |snapshot| snapshot.membership))
    }
}
