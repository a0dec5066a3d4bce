//! Why a request was not taken.

use std::fmt;

use crate::NodeId;

/// Why a request was not taken. A refused request has no effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refusal {
    /// Only a leader takes requests. Holds the leader, if one is known.
    NotLeader(Option<NodeId>),
    /// Leadership is being handed over.
    Transferring,
    /// An earlier membership change is unfinished.
    ChangeInProgress,
    /// A new leader changes membership only after its first commit.
    NothingCommittedInTerm,
    /// There would be no voter, or a voter would also be a learner.
    InvalidMembership,
    /// [`Config::transfer`](crate::Config::transfer) is off.
    TransferDisabled,
    /// Leadership can only go to another voter.
    InvalidTarget,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotLeader(Some(leader)) => return write!(f, "not the leader; try {leader}"),
            Self::NotLeader(None) => "not the leader, and none is known",
            Self::Transferring => "a leadership transfer is in progress",
            Self::ChangeInProgress => "a membership change is in progress",
            Self::NothingCommittedInTerm => "the leader has not yet committed in its term",
            Self::InvalidMembership => "a cluster needs a voter, and no voter may be a learner",
            Self::TransferDisabled => "leadership transfer is switched off",
            Self::InvalidTarget => "leadership can only go to another voter",
        })
    }
}

impl std::error::Error for Refusal {}
