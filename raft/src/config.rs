//! A node's settings.

use std::fmt;

use crate::{Membership, NodeId, NodeSet};

const MILLION: u32 = 1_000_000;

/// How a leader makes sure that it still leads before it serves a read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ReadPath {
    /// A round of heartbeats after the read arrives (thesis §6.4).
    #[default]
    Index,
    /// A recent round, trusting clocks to keep their drift bound (thesis §6.4.1). Without a
    /// current lease, a read takes the other path.
    Lease,
}

/// A node's settings. Durations are in microseconds. All but `id` should agree across a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// This node.
    pub id: NodeId,
    /// The first configuration, used while the disk has none. A node outside it idles until added.
    pub membership: Membership,
    /// The shortest wait for a leader, and how long stickiness lasts.
    pub election_timeout_min: u64,
    /// The longest wait for a leader, for a quorum under `check_quorum`, and for a transfer.
    pub election_timeout_max: u64,
    /// The time between a leader's heartbeats.
    pub heartbeat_interval: u64,
    /// The most entries in one append.
    pub batch_max: usize,
    /// The most unacknowledged appends to one follower, heartbeats aside.
    pub inflight_max: usize,
    /// Raise the term only if a quorum would vote (thesis §9.6).
    pub pre_vote: bool,
    /// Step down when out of touch with a quorum (thesis §6.2), and ignore pre-vote requests while
    /// in touch with a leader.
    pub check_quorum: bool,
    /// Ignore vote and pre-vote requests while in touch with a leader (thesis §4.2.3).
    pub stickiness: bool,
    /// Allow leadership transfer (thesis §3.10).
    pub transfer: bool,
    /// How reads are confirmed.
    pub reads: ReadPath,
    /// How far any clock's rate may be from true, in parts per million. Only leases rely on it.
    pub clock_drift_ppm: u32,
    /// The planted bug to run with.
    #[cfg(feature = "mutants")]
    pub mutant: Option<crate::Mutant>,
}

impl Config {
    /// The paper's timeouts, every option on, and reads that do not depend on clocks.
    pub fn new(id: NodeId, membership: Membership) -> Self {
        Self {
            id,
            membership,
            election_timeout_min: 150_000,
            election_timeout_max: 300_000,
            heartbeat_interval: 50_000,
            batch_max: 64,
            inflight_max: 8,
            pre_vote: true,
            check_quorum: true,
            stickiness: true,
            transfer: true,
            reads: ReadPath::Index,
            clock_drift_ppm: 10_000,
            #[cfg(feature = "mutants")]
            mutant: crate::Mutant::from_features(),
        }
    }

    /// Finds the first setting that cannot work.
    pub fn validate(&self) -> Result<(), ConfigError> {
        let Membership { voters, learners, .. } = self.membership;
        Err(if self.id.0 >= NodeSet::CAPACITY {
            ConfigError::IdTooLarge
        } else if !crate::membership::is_valid(voters, learners) {
            ConfigError::InvalidMembership
        } else if self.election_timeout_min > self.election_timeout_max {
            ConfigError::ElectionTimeoutsReversed
        } else if !(1..self.election_timeout_min).contains(&self.heartbeat_interval) {
            ConfigError::HeartbeatOutOfRange
        } else if self.batch_max == 0 || self.inflight_max == 0 {
            ConfigError::ZeroLimit
        } else if self.clock_drift_ppm >= MILLION {
            ConfigError::DriftTooLarge
        } else if self.reads == ReadPath::Lease && !self.stickiness {
            ConfigError::LeaseWithoutStickiness
        } else {
            return Ok(());
        })
    }

    /// What the slowest clock measures while the fastest measures one minimum election timeout.
    pub(crate) fn lease_duration(&self) -> u64 {
        let slowest = u128::from(MILLION - self.clock_drift_ppm);
        let fastest = u128::from(MILLION + self.clock_drift_ppm);
        (u128::from(self.election_timeout_min) * slowest / fastest) as u64
    }
}

/// Why a [`Config`] cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigError {
    /// The id does not fit in a [`NodeSet`].
    IdTooLarge,
    /// There is no voter, or a voter is also a learner.
    InvalidMembership,
    /// The minimum election timeout exceeds the maximum.
    ElectionTimeoutsReversed,
    /// The heartbeat interval is zero, or not below the minimum election timeout.
    HeartbeatOutOfRange,
    /// The batch or in-flight limit is zero.
    ZeroLimit,
    /// The drift bound allows a clock to stop.
    DriftTooLarge,
    /// A lease rests on followers refusing to vote.
    LeaseWithoutStickiness,
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::IdTooLarge => "`id` must be below 32",
            Self::InvalidMembership => "`membership` needs a voter, and no voter may be a learner",
            Self::ElectionTimeoutsReversed => {
                "`election_timeout_min` exceeds `election_timeout_max`"
            }
            Self::HeartbeatOutOfRange => {
                "`heartbeat_interval` must be above 0 and below `election_timeout_min`"
            }
            Self::ZeroLimit => "`batch_max` and `inflight_max` must be at least 1",
            Self::DriftTooLarge => "`clock_drift_ppm` must be below 1,000,000",
            Self::LeaseWithoutStickiness => "lease reads need `stickiness`",
        })
    }
}

impl std::error::Error for ConfigError {}
