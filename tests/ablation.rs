//! What each technique adds to the mutant matrix. docs/mutants.md has the results.

use escapement::FaultKind::{Clog, Echo, Partition};
use escapement::prelude::*;
use escapement_scenarios::checks::ChainHashes;
use escapement_scenarios::{self as kit, Reference, Settings};

escapement::main!();

escapement::world!(fixed = World::hostile().swarm(false).aimed(0.0));
escapement::world!(swarm = World::hostile().aimed(0.0));
escapement::world!(aimed = World::hostile());
escapement::world!(batch_64 = World::hostile().pin("batch", 64));
escapement::world!(
    network_only = World::hostile()
        .only_faults(&[Partition, Clog, Echo])
        .clock_skew(0.0, 0.0)
        .pin("nodes", 3)
        .pin("workload", "chain")
);

#[sim_test(seeds = 1000, worlds = ["fixed", "swarm", "aimed", "batch_64"], mutants = Reference::mutants())]
#[ignore = "takes minutes"]
fn techniques(sim: &mut Sim) {
    kit::random::<Reference>(sim);
}

fn chain_hashes_alone(sim: &mut Sim, mutant: Option<&'static str>) {
    let settings = Settings { mutant, ..kit::draw_settings(sim) };
    kit::unchecked_cluster::<Reference>(sim, settings).check(ChainHashes::default()).run();
}

#[sim_test(seeds = 500, world = "network_only")]
#[cfg_attr(feature = "planted", ignore = "a `bug-*` feature is on")]
fn chain_hashes_pass_the_correct_raft(sim: &mut Sim) {
    chain_hashes_alone(sim, None);
}

#[sim_test(seeds = 2000, world = "network_only")]
#[cfg_attr(feature = "planted", ignore = "a `bug-*` feature is on")]
#[should_panic(expected = "chain-hashes")]
fn chain_hashes_catch_the_append_race(sim: &mut Sim) {
    chain_hashes_alone(sim, Some("heartbeat-races-append"));
}
