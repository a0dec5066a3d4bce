//! What a leader knows of one follower, and how much it may send (thesis §10.2.2).

use std::collections::VecDeque;

use crate::{Index, Time};

#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    /// The follower durably holds the leader's log through here. Never falls.
    pub(crate) matched: Index,
    /// The next entry to send. Always above `matched`.
    pub(crate) next: Index,
    /// The latest round that it has answered.
    pub(crate) round: u64,
    /// When it last answered, or was first tracked.
    pub(crate) heard: Time,
    /// No snapshot goes out before this.
    pub(crate) snapshot_due: Time,
    mode: Mode,
    /// The round in which `next` was last guessed. Older rejections have been acted on already.
    guessed: u64,
    /// The last index of each unacknowledged append, while streaming.
    inflight: VecDeque<Index>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mode {
    /// `next` is a guess, to be tried with one append.
    #[default]
    Probe,
    /// Only heartbeats go out until a reply settles the guess. They make up for a lost probe.
    Wait,
    /// The logs are known to join, and appends are pipelined.
    Stream,
}

impl Progress {
    pub(crate) fn new(next: Index, round: u64, now: Time) -> Self {
        Self { next, guessed: round, heard: now, ..Self::default() }
    }

    #[inline]
    pub(crate) fn may_send(&self, last: Index, inflight_max: usize) -> bool {
        self.next <= last && self.mode != Mode::Wait && self.inflight.len() < inflight_max
    }

    #[inline]
    pub(crate) fn sent(&mut self, through: Index) {
        if self.mode == Mode::Stream {
            self.inflight.push_back(through);
            self.next = through + 1;
        } else {
            self.wait();
        }
    }

    #[inline]
    pub(crate) fn wait(&mut self) {
        self.mode = Mode::Wait;
        self.inflight.clear();
    }

    #[inline]
    pub(crate) fn answered(&mut self, round: u64, now: Time) {
        self.round = self.round.max(round);
        self.heard = now;
    }

    /// Takes in an acknowledgement, and returns whether `matched` rose.
    #[inline]
    pub(crate) fn accept(&mut self, matched: Index, round: u64) -> bool {
        let rose = matched > self.matched;
        if rose {
            self.matched = matched;
            self.snapshot_due = Time(0);
            while self.inflight.pop_front_if(|through| *through <= matched).is_some() {}
        }
        if matched + 1 >= self.next && (rose || round >= self.guessed) {
            self.mode = Mode::Stream;
            self.next = self.matched + 1;
        }
        rose
    }

    /// Whether a rejection tells anything new. Acting on the others would multiply traffic.
    #[inline]
    pub(crate) fn is_news(&self, rejected: Index, round: u64) -> bool {
        rejected > self.matched && round >= self.guessed
    }

    #[inline]
    pub(crate) fn rewind(&mut self, next: Index, round: u64) {
        self.next = next.max(self.matched + 1);
        self.guessed = round;
        self.mode = Mode::Probe;
        self.inflight.clear();
    }
}
