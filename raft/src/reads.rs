//! Linearizable reads that bypass the log: ReadIndex (thesis §6.4) and leases (thesis §6.4.1).

use crate::{Index, Output, Raft, ReadPath, Refusal, Time};

#[derive(Clone, Copy, Debug)]
pub(crate) struct PendingRead {
    id: u64,
    /// The commit index on arrival.
    commit: Index,
    /// A quorum must answer this round or a later one. Zero under a lease.
    round: u64,
}

impl<C: Clone, S: Clone> Raft<C, S> {
    /// Starts a read, which ends in [`Output::ReadReady`] unless leadership is lost first.
    pub fn read(&mut self, now: Time, id: u64) -> Result<(), Refusal> {
        self.input(now, |raft| {
            raft.require_leader()?;
            // Replies to a round already under way could predate a newer leader's commits.
            let confirmed = raft.holds_lease() || planted!(raft, StaleReads);
            let round = if confirmed { 0 } else { raft.lead.round + 1 };
            raft.lead.reads.push_back(PendingRead { id, commit: raft.commit, round });
            raft.serve_reads();
            Ok(())
        })
    }

    /// Opens a round that the caller sends to every follower.
    pub(crate) fn start_round(&mut self) {
        self.lead.round += 1;
        self.lead.round_broadcast = self.lead.round;
        if self.config.reads == ReadPath::Lease {
            // From the send: a follower's promise starts no earlier, however late its reply is.
            self.lead.leases.push_back((self.lead.round, self.now + self.lease_duration));
            while self.lead.leases.pop_front_if(|&mut (_, end)| end <= self.now).is_some() {}
        }
    }

    /// Judged against the configuration in force, so a change needs no care of its own.
    fn holds_lease(&self) -> bool {
        let oldest = self.lead.leases.iter().find(|&&(_, end)| self.now < end);
        !self.lead.lease_forfeited
            && oldest.is_some_and(|&(round, _)| round <= self.confirmed_round())
    }

    fn confirmed_round(&self) -> u64 {
        self.quorum_value(self.lead.round, |progress| progress.round)
    }

    /// Reads that arrive while one round is out share the next.
    #[inline(always)]
    pub(crate) fn serve_reads(&mut self) {
        if !self.lead.reads.is_empty() {
            self.serve_waiting_reads();
        }
    }

    #[inline(never)]
    fn serve_waiting_reads(&mut self) {
        while !self.lead.reads.is_empty() {
            self.release_reads();
            match self.lead.reads.front() {
                Some(read) if read.round > self.lead.round_broadcast => self.broadcast_heartbeat(),
                _ => return,
            }
        }
    }

    fn release_reads(&mut self) {
        // Anything before the no-op may have been committed by an earlier leader.
        let mut floor = self.lead.term_start;
        if planted!(self, ReadBeforeOwnCommit) {
            floor = self.commit.min(floor);
        }
        if self.commit < floor {
            return;
        }
        let confirmed = self.confirmed_round();
        while let Some(read) = self.lead.reads.pop_front_if(|read| read.round <= confirmed) {
            let index = if planted!(self, ReadIndexOnArrival) {
                read.commit
            } else {
                read.commit.max(floor)
            };
            self.outbox.push(Output::ReadReady { id: read.id, index });
        }
    }
}
