//! The library counts ticks. They are given in arrears, so that an idle node can sleep.

use escapement::Time;
use raft::StateRole;

use super::{Io, Node};
use crate::Settings;

const TICKS_PER_HEARTBEAT: u64 = 10;

/// Times are in microseconds.
pub(super) struct Clock {
    tick: u64,
    next_tick: u64,
    /// The shortest election timeout in ticks, and how many others there are.
    timeouts: (usize, usize),
    /// The library draws its own from the operating system. This one, from the seed, replaces it.
    timeout: usize,
    armed: Option<u64>,
}

impl Clock {
    /// Also fills in the ticks of `config`.
    pub fn new(io: &mut Io, settings: &Settings, config: &mut raft::Config) -> Self {
        let tick = (settings.heartbeat.as_micros() as u64 / TICKS_PER_HEARTBEAT).max(1);
        let [min, max] = [settings.election_timeout_min, settings.election_timeout_max]
            .map(|timeout| (timeout.as_micros() as u64 / tick) as usize);
        config.heartbeat_tick = TICKS_PER_HEARTBEAT as usize;
        (config.election_tick, config.max_election_tick) = (min, max + 1);
        let next_tick = io.now().as_micros() + 1 + io.rng().below(tick);
        let mut clock =
            Self { tick, next_tick, timeouts: (min, max - min), timeout: 0, armed: None };
        clock.draw_timeout(io);
        clock
    }

    fn draw_timeout(&mut self, io: &mut Io) {
        let (min, spread) = self.timeouts;
        self.timeout = min + io.rng().below(spread as u64 + 1) as usize;
    }

    /// How many of the coming ticks will do nothing but count.
    #[inline]
    fn quiet_ticks(&self, node: &Node) -> usize {
        let raft = &node.raft;
        let due = if raft.state == StateRole::Leader {
            let heartbeat = raft.heartbeat_timeout() - raft.heartbeat_elapsed();
            heartbeat.min(raft.election_timeout() - raft.election_elapsed)
        } else if raft.promotable() {
            self.timeout.saturating_sub(raft.election_elapsed)
        } else {
            self.timeout
        };
        due.saturating_sub(1)
    }

    /// Gives the quiet ticks that have passed. Those that a pause has swallowed are lost.
    #[inline]
    pub fn catch_up(&mut self, now: Time, node: &mut Node) {
        let now = now.as_micros();
        if self.next_tick <= now {
            node.raft.set_randomized_election_timeout(self.timeout);
            for _ in 0..self.quiet_ticks(node) {
                node.tick();
                self.next_tick += self.tick;
                if self.next_tick > now {
                    return;
                }
            }
            self.next_tick = now;
        }
    }

    /// Gives the tick that may act, if it is due. Call it after [`catch_up`](Self::catch_up).
    pub fn ring(&mut self, io: &mut Io, node: &mut Node, may_act: bool) {
        self.armed = None;
        if self.next_tick <= io.now().as_micros() {
            self.next_tick += self.tick;
            if may_act {
                node.tick();
                self.draw_timeout(io);
            }
        }
    }

    /// Sets the timer for the next tick that may act, unless it is set for sooner.
    #[inline]
    pub fn arm(&mut self, io: &mut Io, node: &Node) {
        let due = self.next_tick + self.tick * self.quiet_ticks(node) as u64;
        if self.armed.is_none_or(|armed| due < armed) {
            self.armed = Some(due);
            io.wake_at(Time::from_micros(due));
        }
    }
}
