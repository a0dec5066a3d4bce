//! What nodes say to each other.

use std::fmt;

use crate::{Entry, Index, Position, Snapshot, Term};

/// A message between nodes. Any may be lost, duplicated, reordered or delayed.
#[derive(Clone, PartialEq, Eq)]
// With a whole word for the tag, a message is copied in aligned pieces.
#[repr(u64)]
pub enum Message<C, S> {
    /// Asks whether a vote would be granted, and changes nothing (thesis §9.6).
    RequestPreVote {
        /// The term that the sender would campaign in: one more than its own.
        term: Term,
        /// The end of the sender's log.
        last: Position,
    },
    /// Answers [`Self::RequestPreVote`].
    PreVote {
        /// The term asked about if granted, and otherwise the sender's.
        term: Term,
        /// Whether the sender would vote.
        granted: bool,
    },
    /// Asks for a vote (§5.2).
    RequestVote {
        /// The candidate's term, which may not be durable yet.
        term: Term,
        /// The end of the candidate's log.
        last: Position,
        /// The leader asked for this election, so stickiness does not apply (thesis §4.2.3).
        transfer: bool,
    },
    /// Answers [`Self::RequestVote`].
    Vote {
        /// The sender's term.
        term: Term,
        /// Whether the sender has durably voted for the receiver.
        granted: bool,
    },
    /// Replicates entries (§5.3). With none, it is a heartbeat.
    Append {
        /// The leader's term.
        term: Term,
        /// The entry before `entries`.
        prev: Position,
        /// Consecutive entries.
        entries: Box<[Entry<C>]>,
        /// The leader's commit index.
        commit: Index,
        /// Rises within a term, from 1. Replies echo it, which dates them.
        round: u64,
    },
    /// Replaces entries that the leader has compacted (§7).
    Snapshot {
        /// The leader's term.
        term: Term,
        /// The leader's latest snapshot.
        snapshot: Snapshot<S>,
        /// As in [`Self::Append`].
        round: u64,
    },
    /// Acknowledges appends or a snapshot.
    Accepted {
        /// The sender's term.
        term: Term,
        /// The sender durably holds the leader's log through this index.
        matched: Index,
        /// The latest round answered.
        round: u64,
    },
    /// Refuses an append that does not fit the log, or anything from a deposed leader.
    Rejected {
        /// The sender's term.
        term: Term,
        /// The previous index that did not fit.
        prev: Index,
        /// The first index that the leader should send next.
        retry: Index,
        /// The round answered, or 0 if the request was from an earlier term.
        round: u64,
    },
    /// Tells the target of a leadership transfer to campaign at once (thesis §3.10).
    TimeoutNow {
        /// The leader's term.
        term: Term,
    },
}

impl<C, S> Message<C, S> {
    /// The term on the message.
    pub fn term(&self) -> Term {
        match *self {
            Self::RequestPreVote { term, .. }
            | Self::PreVote { term, .. }
            | Self::RequestVote { term, .. }
            | Self::Vote { term, .. }
            | Self::Append { term, .. }
            | Self::Snapshot { term, .. }
            | Self::Accepted { term, .. }
            | Self::Rejected { term, .. }
            | Self::TimeoutNow { term } => term,
        }
    }

    /// Whether [`Self::term`] is only a proposal, which nobody need have reached.
    pub fn term_is_proposed(&self) -> bool {
        matches!(self, Self::RequestPreVote { .. } | Self::PreVote { granted: true, .. })
    }

    /// Whether this answers another message.
    pub fn is_reply(&self) -> bool {
        matches!(
            self,
            Self::PreVote { .. }
                | Self::Vote { .. }
                | Self::Accepted { .. }
                | Self::Rejected { .. }
        )
    }
}

impl<C, S> fmt::Debug for Message<C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = self.term();
        let verdict = |granted: &bool| if *granted { "granted" } else { "denied" };
        match self {
            Self::RequestPreVote { last, .. } => write!(f, "RequestPreVote t{term} last {last}"),
            Self::PreVote { granted, .. } => write!(f, "PreVote t{term} {}", verdict(granted)),
            Self::RequestVote { last, transfer, .. } => {
                let reason = if *transfer { " (transfer)" } else { "" };
                write!(f, "RequestVote t{term} last {last}{reason}")
            }
            Self::Vote { granted, .. } => write!(f, "Vote t{term} {}", verdict(granted)),
            Self::Append { prev, entries, commit, .. } => match entries.len() {
                0 => write!(f, "Heartbeat t{term} after {prev} commit {commit}"),
                count => write!(f, "Append t{term} +{count} after {prev} commit {commit}"),
            },
            Self::Snapshot { snapshot, .. } => {
                write!(f, "Snapshot t{term} through {}", snapshot.last)
            }
            Self::Accepted { matched, .. } => write!(f, "Accepted t{term} through {matched}"),
            Self::Rejected { round: 0, .. } => write!(f, "Rejected t{term} stale term"),
            Self::Rejected { prev, retry, .. } => {
                write!(f, "Rejected t{term} after {prev} retry {retry}")
            }
            Self::TimeoutNow { .. } => write!(f, "TimeoutNow t{term}"),
        }
    }
}
