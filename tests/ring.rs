//! The simulator alone: nodes pass tokens of 32 bytes around a ring, with 1 to 10 ms of latency.

use escapement::prelude::*;

escapement::main!();

// The default time scale is 100 ms.
escapement::world!(ring = World::quiet().latency(0.01..=0.1));

const TOKENS_PER_NODE: usize = 4;
const DELIVERIES: u64 = 5_000;

struct Relay {
    next: NodeId,
}

impl Node for Relay {
    type Config = ();
    type Message = [u8; 32];
    type Timer = ();
    type Disk = ();
    type Request = ();
    type Response = ();

    fn boot(cx: &mut Context<Self>, (): &()) -> Self {
        let next = NodeId((cx.id().0 + 1) % cx.cluster_size() as u16);
        (0..TOKENS_PER_NODE).for_each(|_| cx.send(next, [0; 32]));
        Self { next }
    }

    fn on_message(&mut self, cx: &mut Context<Self>, _: NodeId, token: [u8; 32]) {
        cx.send(self.next, token);
    }
}

fn circulate(sim: &mut Sim, nodes: usize, deliveries: u64) {
    let mut cluster = sim.cluster_of::<Relay>(nodes, ());
    cluster.patience(deliveries).run_until(|cluster| cluster.delivered() == deliveries);
    // Each token makes a hop every 5.5 ms, on average.
    let expected_us = deliveries * 5_500 / (nodes * TOKENS_PER_NODE) as u64;
    assert!(cluster.now().as_micros().abs_diff(expected_us) < expected_us / 10 + 5_500);
}

#[sim_test(seeds = 2000, world = "ring")]
fn ring(sim: &mut Sim) {
    circulate(sim, 5, DELIVERIES);
}

#[sim_test(seeds = 2000, world = "ring")]
#[ignore = "a benchmark"]
fn wide(sim: &mut Sim) {
    circulate(sim, 500, DELIVERIES);
}

#[sim_test(seeds = 5, world = "ring")]
#[ignore = "a benchmark"]
fn long(sim: &mut Sim) {
    circulate(sim, 5, 2_000_000);
}

#[sim_test(seeds = 2000, world = "ring")]
#[ignore = "a benchmark"]
fn ordered(sim: &mut Sim) {
    let mut cluster = sim.cluster_of::<Relay>(5, ());
    cluster.ordered_links().run_until(|cluster| cluster.delivered() == DELIVERIES);
}
