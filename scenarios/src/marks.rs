//! The notable moments of Raft. The kit derives them from what it sees, so an implementation needs
//! no instrumentation.

use escapement::Mark;

macro_rules! marks {
    ($($(#[$doc:meta])* $group:ident { $($constant:ident = $make:ident($name:literal) $(* $weight:literal)?,)* })*) => {$(
        $(#[doc = concat!("The mark `", $name, "`.")] pub const $constant: Mark = Mark::$make($name)$(.weighted($weight))?;)*
        $(#[$doc])*
        pub(crate) const $group: &[Mark] = &[$($constant),*];
    )*};
}

marks! {
    CORE {
        CAMPAIGNED = new("campaigned"),
        VOTED = new("voted") * 2,
        ELECTED = new("elected") * 5,
        STEPPED_DOWN = new("stepped down"),
        APPENDED = new("appended"),
        REPLICATED = new("replicated"),
        REPLICATED_OLD_TERM = new("replicated an old term"),
        TRUNCATED = new("truncated"),
        COMMITTED = new("committed"),
        FIRST_COMMIT = new("first commit of a leader") * 2,
        RESTARTED = new("restarted"),
        RETRY_DEDUPLICATED = unaimed("retry deduplicated"),
    }
    /// Only the invariants see enough of the cluster to raise these.
    ACROSS_NODES {
        LEADER_CRASHED = unaimed("leader crashed"),
        LEADER_PAUSED = unaimed("leader paused"),
        LEADER_IN_MINORITY = unaimed("leader in a minority"),
        RESTART_IN_ELECTION = unaimed("restart during an election"),
        TWO_LEADERS = unaimed("two apparent leaders"),
    }
    READS {
        READ_BY_LOG = unaimed("read by log"),
        READ_BY_INDEX = unaimed("read by index"),
        READ_BY_LEASE = unaimed("read by lease"),
    }
    SNAPSHOTS {
        SNAPSHOT_TAKEN = new("snapshot taken"),
        SNAPSHOT_SENT = new("snapshot sent") * 2,
        SNAPSHOT_INSTALLED = new("snapshot installed") * 2,
    }
    MEMBERSHIP {
        MEMBERSHIP_APPENDED = new("membership appended"),
        MEMBERSHIP_CHANGED = new("membership changed"),
        JOINT = unaimed("joint configuration"),
    }
    TRANSFERS {
        TRANSFER_STARTED = new("transfer started"),
    }
}

/// A leader committed an earlier term's entry with none of its own above it, as in Figure 8. It is
/// not declared, since most correct Rafts never reach it.
pub const COMMITTED_BY_COUNT: Mark = Mark::unaimed("committed an old term by count");
