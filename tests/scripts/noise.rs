//! The scripts tell the same story whatever the latencies and timeouts turn out to be.

use escapement::prelude::*;
use escapement_scenarios::{Reference, Settings, scripts};

escapement::world!(idle = World::quiet().operations(0));

const SCRIPTS: [fn(&mut Sim, Settings); 10] = [
    scripts::figure8::<Reference>,
    scripts::probe_at_zero_after_compaction::<Reference>,
    scripts::crash_between_snapshot_and_log_reset::<Reference>,
    scripts::snapshot_over_conflicting_log::<Reference>,
    scripts::read_on_restarted_leader::<Reference>,
    scripts::old_retry_after_newer_request::<Reference>,
    scripts::vote_across_restart::<Reference>,
    scripts::removed_server_keeps_campaigning::<Reference>,
    scripts::interrupted_transfer::<Reference>,
    scripts::cut_off_from_leader_alone::<Reference>,
];

#[sim_test(seeds = 2000, world = "idle")]
#[cfg_attr(feature = "planted", ignore = "a `bug-*` feature is on, and this needs a correct Raft")]
fn every_script_passes(sim: &mut Sim) {
    let script = sim.knob("script", &Vec::from_iter(0..SCRIPTS.len()));
    SCRIPTS[script](sim, scripts::baseline());
}
