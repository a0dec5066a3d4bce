//! Every planted bug of the reference Raft, from one build.

use escapement::prelude::*;
use escapement_scenarios::{self as kit, Reference};

escapement::main!();

#[sim_test(seeds = 100, worlds = ["normal", "hostile", "slow", "churn"], mutants = Reference::mutants())]
#[cfg_attr(
    feature = "planted",
    ignore = "a `bug-*` feature is on, and the matrix needs a correct Raft"
)]
fn matrix(sim: &mut Sim) {
    kit::random::<Reference>(sim);
}
