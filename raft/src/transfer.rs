//! Leadership transfer (thesis §3.10).

use crate::{Message, NodeId, Raft, Refusal, Time};

impl<C: Clone, S: Clone> Raft<C, S> {
    /// Brings the voter `to` up to date and has it campaign. Proposals are refused until it takes
    /// over, or until the transfer is given up after the maximum election timeout.
    pub fn transfer_leadership(&mut self, now: Time, to: NodeId) -> Result<(), Refusal> {
        self.input(now, |raft| {
            if !raft.config.transfer {
                return Err(Refusal::TransferDisabled);
            }
            raft.require_open_log()?;
            if !raft.membership.voters.without(raft.id()).contains(to) {
                return Err(Refusal::InvalidTarget);
            }
            raft.transferee = Some(to);
            raft.lead.transfer_deadline = Some(now + raft.config.election_timeout_max);
            // The target's election bypasses stickiness, and a delayed message can start it at any
            // time in this term.
            raft.lead.lease_forfeited = true;
            raft.hand_over_if_caught_up();
            Ok(())
        })
    }

    pub(crate) fn tick_transfer(&mut self) {
        if self.lead.transfer_deadline.take_if(|deadline| self.now >= *deadline).is_some() {
            self.transferee = None;
        }
        self.hand_over_if_caught_up();
    }

    pub(crate) fn hand_over_if_caught_up(&mut self) {
        if let (Some(to), Some(_)) = (self.transferee, self.lead.transfer_deadline)
            && self.lead.progress(to).matched == self.log().last_index()
        {
            self.outbox.send(to, Message::TimeoutNow { term: self.term() });
        }
    }

    pub(crate) fn handle_timeout_now(&mut self) {
        if self.may_campaign() {
            self.become_candidate(true);
        }
    }
}
