//! The two workloads, and the model that their histories are held to.

use escapement::linearizability::{KeyValue, KvInput, KvOutput, Model};
use escapement::{ClientPolicy, Rng, Workload};

use crate::{Request, Response, Settings, Value, WorkloadKind};

/// A key is retired after this many unanswered writes, which keeps its history quick to check.
const UNANSWERED_MAX: u32 = 4;

pub(crate) struct Clients {
    kind: WorkloadKind,
    policy: ClientPolicy,
    keys: Vec<Key>,
}

struct Key {
    name: u16,
    unanswered: u32,
    /// What a compare-and-set should expect, if it is to succeed often.
    latest: Option<Value>,
}

impl Clients {
    pub fn new(settings: &Settings) -> Self {
        let keys = match settings.workload {
            WorkloadKind::KeyValue { keys, .. } => keys.max(1),
            WorkloadKind::ChainOfBlocks => 0,
        };
        let keys = (0..keys).map(|name| Key { name, unanswered: 0, latest: None }).collect();
        Self { kind: settings.workload, policy: settings.clients, keys }
    }
}

impl Workload for Clients {
    type Model = Specification;

    fn model(&self) -> Specification {
        Specification(KeyValue::default())
    }

    fn next(&mut self, unique: u32, rng: &mut Rng) -> Request {
        let WorkloadKind::KeyValue { reads, .. } = self.kind else {
            return Request::Block(rng.word().to_le_bytes());
        };
        let slot = rng.below(self.keys.len() as u64) as usize;
        let Key { name: key, latest, .. } = &mut self.keys[slot];
        if rng.below(100) < reads {
            return Request::get(*key);
        }
        let (key, new) = (*key, Value::token(unique));
        Request::Kv(match rng.below(10) {
            0..4 => KvInput::Put(key, *latest.insert(new)),
            4..7 => KvInput::Append(key, new),
            7..9 => KvInput::CompareAndSet { key, expected: latest.replace(new), new },
            _ => {
                *latest = None;
                KvInput::Delete(key)
            }
        })
    }

    fn probe(&mut self, unique: u32, rng: &mut Rng) -> Request {
        match self.keys.first() {
            Some(key) => Request::put(key.name, unique),
            None => self.next(unique, rng),
        }
    }

    fn abandoned(&mut self, request: &Request) {
        let Request::Kv(input) = request else { return };
        let fresh = self.keys.iter().map(|key| key.name).max().unwrap_or(0).saturating_add(1);
        if let Some(key) = self.keys.iter_mut().find(|key| key.name == *input.key()) {
            key.unanswered += u32::from(!matches!(input, KvInput::Get(_)));
            if key.unanswered >= UNANSWERED_MAX {
                *key = Key { name: fresh, unanswered: 0, latest: None };
            }
        }
    }

    fn policy(&self) -> ClientPolicy {
        self.policy
    }

    fn deduplicates(&self) -> bool {
        true
    }
}

/// The key-value model. A block has nothing to order: the replicas' hashes are its check.
pub(crate) struct Specification(KeyValue<u16, Value>);

impl Model for Specification {
    type State = Option<Value>;
    type Input = Request;
    type Output = Response;

    fn initial(&self) -> Option<Value> {
        None
    }

    #[inline]
    fn step(
        &self,
        state: &Option<Value>,
        request: &Request,
        output: Option<&Response>,
    ) -> Option<Option<Value>> {
        kv(request).map_or(Some(*state), |input| self.0.step(state, input, output))
    }

    #[inline]
    fn key(&self, request: &Request) -> u64 {
        kv(request).map_or(u64::MAX, |input| (*input.key()).into())
    }

    #[inline]
    fn fits(&self, request: &Request, output: &Response) -> bool {
        kv(request).map_or(*output == KvOutput::Done, |input| self.0.fits(input, output))
    }

    #[inline]
    fn is_read(&self, request: &Request) -> bool {
        kv(request).is_none_or(|input| self.0.is_read(input))
    }

    #[inline]
    fn changed_nothing(&self, request: &Request, output: &Response) -> bool {
        kv(request).is_none_or(|input| self.0.changed_nothing(input, output))
    }

    #[inline]
    fn state_after(&self, request: &Request, output: &Response) -> Option<Option<Value>> {
        self.0.state_after(kv(request)?, output)
    }

    #[inline]
    fn may_notice(
        &self,
        state: &Option<Value>,
        request: &Request,
        output: Option<&Response>,
    ) -> bool {
        kv(request).is_some_and(|input| self.0.may_notice(state, input, output))
    }
}

#[inline]
fn kv(request: &Request) -> Option<&KvInput<u16, Value>> {
    match request {
        Request::Kv(input) => Some(input),
        Request::Block(_) => None,
    }
}
