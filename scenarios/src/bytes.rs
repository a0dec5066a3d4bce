//! Commands as bytes, for a Raft whose log holds nothing else.

use escapement::linearizability::KvInput;

use crate::{Command, Request, Value};

impl Command {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const BYTES: usize = 40;

    /// The command as bytes.
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let none = [0; 3];
        let (kind, key, [a, b, c], [d, e, f]) = match self.request {
            Request::Kv(KvInput::Get(key)) => (0, key, none, none),
            Request::Kv(KvInput::Put(key, value)) => (1, key, value.to_words(), none),
            Request::Kv(KvInput::Delete(key)) => (2, key, none, none),
            Request::Kv(KvInput::Append(key, value)) => (3, key, value.to_words(), none),
            Request::Kv(KvInput::CompareAndSet { key, expected, new }) => {
                (4, key, new.to_words(), expected.map_or(none, Value::to_words))
            }
            Request::Block(bytes) => {
                let block = u64::from_le_bytes(bytes);
                (5, 0, [block as u32, (block >> 32) as u32, 0], none)
            }
        };
        let (client, operation) = (self.client.into(), kind << 16 | u32::from(key));
        let words = [client, self.sequence, self.oldest_open, operation, a, b, c, d, e, f];
        std::array::from_fn(|at| words[at / 4].to_le_bytes()[at % 4])
    }

    /// The reverse of [`to_bytes`](Self::to_bytes), or `None` if these are no command's bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (words, _) = <&[u8; Self::BYTES]>::try_from(bytes).ok()?.as_chunks();
        let [client, sequence, oldest_open, operation, a, b, c, d, e, f] =
            std::array::from_fn(|at| u32::from_le_bytes(words[at]));
        let (key, value) = (operation as u16, Value::from_words([a, b, c]));
        let request = match operation >> 16 {
            0 => Request::get(key),
            1 => Request::Kv(KvInput::Put(key, value?)),
            2 => Request::Kv(KvInput::Delete(key)),
            3 => Request::Kv(KvInput::Append(key, value?)),
            4 => {
                let expected = Value::from_words([d, e, f]);
                Request::Kv(KvInput::CompareAndSet { key, expected, new: value? })
            }
            5 => Request::Block((u64::from(b) << 32 | u64::from(a)).to_le_bytes()),
            _ => return None,
        };
        Some(Self { client: client.try_into().ok()?, sequence, oldest_open, request })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_command_comes_back() {
        let swap = |expected| KvInput::CompareAndSet { key: 9, expected, new: Value::token(0) };
        for request in [
            Request::get(u16::MAX),
            Request::put(1, u32::MAX),
            Request::append(2, 7),
            Request::Kv(KvInput::Delete(3)),
            Request::Kv(swap(None)),
            Request::Kv(swap(Some(Value::token(5)))),
            Request::Block([1, 2, 3, 4, 5, 6, 7, 8]),
        ] {
            let command = Command { client: 300, sequence: 70_000, oldest_open: 69_999, request };
            assert_eq!(Command::from_bytes(&command.to_bytes()), Some(command));
        }
    }

    #[test]
    fn other_bytes_are_refused() {
        assert_eq!(Command::from_bytes(&[]), None);
        assert_eq!(Command::from_bytes(&[0xff; Command::BYTES]), None);
    }
}
