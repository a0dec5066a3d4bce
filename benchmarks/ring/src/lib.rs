//! The workload of `tests/ring.rs`, for other simulators: nodes pass tokens around a ring.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub const NODES: usize = 5;
pub const TOKENS_PER_NODE: usize = 4;
pub const TOKEN: [u8; 32] = [0; 32];
pub const LATENCY: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(10);
const DELIVERIES_PER_SEED: u64 = 5_000;
const SEEDS: u64 = 400;

static DELIVERED: AtomicU64 = AtomicU64::new(0);

/// Simulations run on one thread, so this spares them a locked instruction.
pub fn count_delivery() {
    DELIVERED.store(DELIVERED.load(Relaxed) + 1, Relaxed);
}

/// Whether the current seed has made its deliveries.
pub fn is_done() -> bool {
    DELIVERED.load(Relaxed) >= DELIVERIES_PER_SEED
}

/// Runs every seed, and prints how many messages they delivered.
pub fn sweep(simulate: impl Fn(u64)) {
    let deliveries = (0..SEEDS).map(|seed| {
        simulate(seed);
        assert!(is_done(), "seed {seed} stopped early");
        DELIVERED.swap(0, Relaxed)
    });
    println!("{}", deliveries.sum::<u64>());
}
