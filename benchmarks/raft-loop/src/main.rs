//! tikv's Raft with nothing around it: five nodes in memory, one queue, no faults and no checks.
//! Prints how many messages it delivered.

use std::collections::VecDeque;

use raft::prelude::{Config, Message, RawNode};
use raft::storage::MemStorage;
use raft::{Result, StateRole};

const NODES: u64 = 5;
const RUNS: u64 = 1000;
const MESSAGES_PER_RUN: u64 = 5_000;
const TICKS_PER_PROPOSAL: u64 = 3;

#[derive(Default)]
struct Traffic {
    queue: VecDeque<Message>,
    delivered: u64,
    applied: usize,
}

impl Traffic {
    /// Stores, sends and applies whatever the node has ready.
    fn serve(&mut self, node: &mut RawNode<MemStorage>) -> Result<()> {
        if !node.has_ready() {
            return Ok(());
        }
        let mut ready = node.ready();
        self.queue.extend(ready.take_messages());
        self.applied += ready.take_committed_entries().len();
        if !ready.entries().is_empty() {
            node.store().wl().append(ready.entries())?;
        }
        if let Some(state) = ready.hs() {
            node.store().wl().set_hardstate(state.clone());
        }
        self.queue.extend(ready.take_persisted_messages());
        let mut rest = node.advance(ready);
        if let Some(commit) = rest.commit_index() {
            node.store().wl().mut_hard_state().commit = commit;
        }
        self.queue.extend(rest.take_messages());
        self.applied += rest.take_committed_entries().len();
        node.advance_apply();
        Ok(())
    }
}

fn boot(id: u64, run: u64) -> Result<RawNode<MemStorage>> {
    // A range of one timeout keeps the crate's own random draw out of the run.
    let timeout = 10 + ((id + run) % NODES) as usize;
    let config = Config {
        election_tick: 10,
        min_election_tick: timeout,
        max_election_tick: timeout + 1,
        heartbeat_tick: 3,
        max_size_per_msg: 1 << 20,
        ..Config::new(id)
    };
    let storage = MemStorage::new_with_conf_state((1..=NODES, []));
    RawNode::new(&config, storage, &slog::Logger::root(slog::Discard, slog::o!()))
}

fn deliveries_of(run: u64) -> Result<u64> {
    let mut nodes = (1..=NODES).map(|id| boot(id, run)).collect::<Result<Vec<_>>>()?;
    let (mut traffic, mut ticks) = (Traffic::default(), 0);
    while traffic.delivered < MESSAGES_PER_RUN {
        ticks += 1;
        for node in &mut nodes {
            node.tick();
            if node.raft.state == StateRole::Leader && ticks % TICKS_PER_PROPOSAL == 0 {
                node.propose(Vec::new(), vec![0; 32])?;
            }
            traffic.serve(node)?;
        }
        while let Some(message) = traffic.queue.pop_front() {
            let node = &mut nodes[message.to as usize - 1];
            node.step(message)?;
            traffic.delivered += 1;
            traffic.serve(node)?;
        }
    }
    assert!(traffic.applied > 0, "run {run} committed nothing");
    Ok(traffic.delivered)
}

fn main() -> Result<()> {
    println!("{}", (0..RUNS).map(deliveries_of).sum::<Result<u64>>()?);
    Ok(())
}
