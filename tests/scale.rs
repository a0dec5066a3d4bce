//! Benchmarks of how cost grows with a run's length. docs/results.md has the figures.

use escapement::prelude::*;
use escapement_scenarios::{self as kit, Reference};

escapement::world!(usual = World::normal().duration(170.0).operations(150));
escapement::world!(tenfold = World::normal().duration(1700.0).operations(1500));

#[sim_test(seeds = 1000, worlds = ["usual", "tenfold"])]
#[ignore = "a benchmark"]
fn length(sim: &mut Sim) {
    kit::random::<Reference>(sim);
}

/// Every 10 ms, logs a record and syncs the log, and changes a page of a table that it never syncs.
struct Journal;

impl Node for Journal {
    type Config = ();
    type Message = ();
    type Timer = ();
    type Disk = Files;
    type Request = ();
    type Response = ();

    fn boot(cx: &mut Context<Self>, (): &()) -> Self {
        cx.set_timer((), Duration::ZERO);
        Self
    }

    fn on_timer(&mut self, cx: &mut Context<Self>, (): ()) {
        let page = cx.rng().below(64) as usize;
        cx.files().write_at("table", page * 128, &[1; 128]).unwrap();
        cx.files().append("log", &[1; 128]).unwrap();
        cx.files().sync("log", 0).unwrap();
        cx.count("records", 1);
        cx.set_timer((), Duration::from_millis(10));
    }

    fn on_message(&mut self, _: &mut Context<Self>, _: NodeId, (): ()) {}
}

#[sim_test(seeds = 100, worlds = ["usual", "tenfold"])]
#[ignore = "a benchmark"]
fn files(sim: &mut Sim) {
    sim.cluster_of::<Journal>(3, ()).run();
}
