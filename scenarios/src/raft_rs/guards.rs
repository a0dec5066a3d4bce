//! What an application must do to keep clear of the library's faults, and ways to get it wrong.

use raft::eraftpb::{self as pb, MessageType};

use super::{RaftRs, codec};

/// A planted mistake, or a guard that is left out. Name one in
/// [`Settings::mutant`](crate::Settings::mutant).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// Sends a `Ready`'s persisted messages without waiting for the sync.
    SendBeforeSync,
    /// Never writes the term and vote.
    LoseHardState,
    /// Writes a `Ready`'s commit index only after all of its entries, so a crash can part them.
    CommitAfterEntries,
    /// Leaves it to the library to depose a leader that is no longer a voter.
    RemovedLeaderStays,
    /// Passes on a forwarded read that has come before.
    RepeatForwardedReads,
    /// Lets a node campaign while a write is in flight.
    CampaignWhileWriting,
    /// Sends a leader's messages at once, even if its term is not yet durable.
    LeadBeforeSync,
    /// Uses the library's lease for reads, where the settings ask for one.
    LeaseReads,
    /// Leaves a vote request from an earlier term unanswered, as the library does.
    DropOutdatedVoteRequests,
}

impl Flaw {
    const ALL: [Self; 9] = [
        Self::SendBeforeSync,
        Self::LoseHardState,
        Self::CommitAfterEntries,
        Self::RemovedLeaderStays,
        Self::RepeatForwardedReads,
        Self::CampaignWhileWriting,
        Self::LeadBeforeSync,
        Self::LeaseReads,
        Self::DropOutdatedVoteRequests,
    ];

    /// Its name as a mutant.
    pub const fn name(self) -> &'static str {
        match self {
            Self::SendBeforeSync => "send-before-sync",
            Self::LoseHardState => "lose-hard-state",
            Self::CommitAfterEntries => "commit-after-entries",
            Self::RemovedLeaderStays => "removed-leader-stays",
            Self::RepeatForwardedReads => "repeat-forwarded-reads",
            Self::CampaignWhileWriting => "campaign-while-writing",
            Self::LeadBeforeSync => "lead-before-sync",
            Self::LeaseReads => "lease-reads",
            Self::DropOutdatedVoteRequests => "drop-outdated-vote-requests",
        }
    }

    pub(super) fn named(name: &str) -> Self {
        let found = Self::ALL.into_iter().find(|flaw| flaw.name() == name);
        found.unwrap_or_else(|| panic!("the adapter for tikv's raft has no flaw `{name}`"))
    }
}

impl RaftRs {
    #[inline]
    pub(super) fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    /// Whether the library may be shown this message.
    #[inline]
    pub(super) fn admits(&mut self, message: &pb::Message) -> bool {
        match message.msg_type {
            // Replies to the first copy's heartbeats would confirm the second, and all before it.
            MessageType::MsgReadIndex if self.leads() && !self.has(Flaw::RepeatForwardedReads) => {
                self.forwarded_reads.insert(codec::read(&message.entries[0].data))
            }
            MessageType::MsgTimeoutNow => self.can_campaign(),
            _ => true,
        }
    }

    /// Tells an outdated candidate the term (Raft Figure 2). The library does not, so a candidate
    /// may never catch up with a voter whose term is driven by nodes that have been removed.
    #[inline]
    pub(super) fn answer_if_outdated(&mut self, request: &pb::Message) {
        let (from, term) = (self.node.raft.id, self.node.raft.term);
        if request.msg_type == MessageType::MsgRequestVote
            && request.term < term
            && !self.has(Flaw::DropOutdatedVoteRequests)
        {
            let (msg_type, to) = (MessageType::MsgRequestVoteResponse, request.from);
            let refusal =
                pb::Message { msg_type, from, to, term, reject: true, ..Default::default() };
            self.node.raft.msgs.push(refusal);
        }
    }

    /// The library panics if it campaigns over a snapshot that is not yet durable, or if its own
    /// vote elects it over entries that are not.
    pub(super) fn can_campaign(&self) -> bool {
        let (raft, log) = (&self.node.raft, &self.node.raft.raft_log);
        let installing = log.applied + 1 < log.first_index();
        let wins_too_soon = log.persisted < log.last_index()
            && self.membership.has_quorum(codec::node(raft.id).into_iter().collect());
        !(installing || wins_too_soon) || self.has(Flaw::CampaignWhileWriting)
    }

    /// The library lets a leader that is no longer a voter go on, and keep others from standing.
    pub(super) fn step_down_if_removed(&mut self) {
        if self.leads() && !self.node.raft.promotable() && !self.has(Flaw::RemovedLeaderStays) {
            self.node.raft.become_follower(self.node.raft.term, raft::INVALID_ID);
        }
    }
}
