//! What the library's nodes send one another.

use std::fmt;

use raft::eraftpb::{self as pb, MessageType};

use super::codec;
use crate::{Index, Position, Sent, Snapshot, Term};

/// One of the library's messages.
#[derive(Clone)]
pub struct Message(pub(super) Box<Parcel>);

#[derive(Clone)]
pub(super) struct Parcel {
    pub proto: pb::Message,
    /// A snapshot's state travels beside its message, as a file would.
    pub snapshot: Option<Snapshot>,
}

impl Message {
    /// The message as the library made it.
    pub fn proto(&self) -> &pb::Message {
        &self.0.proto
    }

    #[inline]
    pub(super) fn meaning(&self) -> Sent {
        let message = self.proto();
        let (term, index) = (Term(message.term), Index(message.index));
        match message.msg_type {
            MessageType::MsgRequestVote => Sent::VoteRequest {
                term,
                last: Position { term: Term(message.log_term), index },
                transfer: message.context == raft::CAMPAIGN_TRANSFER,
            },
            MessageType::MsgRequestVoteResponse if !message.reject => Sent::Vote { term },
            MessageType::MsgAppend | MessageType::MsgHeartbeat => {
                Sent::Append { term, prev: index, entries: message.entries.len() as u32 }
            }
            // At index 0 it only tells a deposed leader the new term.
            MessageType::MsgAppendResponse if !message.reject && index > Index(0) => {
                Sent::Ack { term, index }
            }
            MessageType::MsgHeartbeatResponse => Sent::Ack { term, index },
            MessageType::MsgSnapshot => Sent::Snapshot { term },
            MessageType::MsgTimeoutNow => Sent::TimeoutNow,
            _ => Sent::Other,
        }
    }
}

/// Only the fields that are set, so that a message fits a line of a trace.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = self.proto();
        let mut out = f.debug_struct(&format!("{:?}", message.msg_type));
        for (name, value) in [
            ("term", message.term),
            ("index", message.index),
            ("log_term", message.log_term),
            ("entries", message.entries.len() as u64),
            ("commit", message.commit),
            ("snapshot", message.get_snapshot().get_metadata().index),
        ] {
            if value != 0 {
                out.field(name, &value);
            }
        }
        if message.reject {
            out.field("reject", &true);
        }
        let context = match message.msg_type {
            MessageType::MsgHeartbeat | MessageType::MsgHeartbeatResponse => &message.context[..],
            MessageType::MsgReadIndex | MessageType::MsgReadIndexResp => &message.entries[0].data,
            _ => &[],
        };
        if !context.is_empty() {
            let (boot, read) = codec::read(context);
            out.field("read", &format_args!("{:04x}.{read}", boot as u16));
        }
        out.finish()
    }
}
