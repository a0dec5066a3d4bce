//! A queue that is filled in a burst and then emptied, as the outputs of one input are.
//!
//! A `VecDeque` would do, but it builds each item on the stack and then copies it, which stalls
//! the processor at every message.

use std::mem::{self, ManuallyDrop};

#[derive(Clone, Debug)]
pub(crate) struct Fifo<T> {
    /// Only those in `taken..put` hold anything.
    slots: Vec<Option<T>>,
    taken: usize,
    put: usize,
}

impl<T> Fifo<T> {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::new(), taken: 0, put: 0 }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.taken == self.put
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, item: T) {
        // With nothing to drop, here or on a panic, the item is built in its slot.
        let item = ManuallyDrop::new(item);
        if self.put >= self.slots.len() {
            self.make_room();
        }
        mem::forget(self.slots[self.put].replace(ManuallyDrop::into_inner(item)));
        self.put += 1;
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        self.slots.drain(..self.taken);
        self.put -= mem::take(&mut self.taken);
        self.slots.resize_with(2 * self.put + 16, || None);
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let slot = self.slots.get_mut(self.taken)?;
        self.taken += usize::from(slot.is_some());
        slot.take()
    }

    /// Starts again from the first slot. The queue is empty.
    #[inline(always)]
    pub(crate) fn rewind(&mut self) {
        (self.taken, self.put) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_a_deque(bursts in prop::collection::vec((0..40, 0..50), 0..12)) {
            let (mut fifo, mut twin, mut items) = (Fifo::new(), VecDeque::new(), 0..);
            for (pushes, pops) in bursts {
                for item in items.by_ref().take(pushes as usize) {
                    fifo.push(item);
                    twin.push_back(item);
                }
                for _ in 0..pops {
                    prop_assert_eq!(fifo.pop(), twin.pop_front());
                }
                prop_assert_eq!(fifo.is_empty(), twin.is_empty());
                if twin.is_empty() {
                    fifo.rewind();
                }
            }
        }
    }
}
