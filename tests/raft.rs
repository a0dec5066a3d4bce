//! The kit against the reference Raft.

use escapement_scenarios::{Reference, raft_tests};

escapement::main!();

raft_tests!(Reference);
