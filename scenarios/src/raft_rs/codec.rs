//! Between the kit's types and the library's protobufs.

use raft::eraftpb::{self as pb, ConfChangeTransition, ConfChangeType};
use raft::{ReadOnlyOption, StateRole};

use crate::{
    Command, Entry, Index, Membership, NodeId, NodeSet, Payload, Reads, Role, Settings, Term,
};

/// The most that an entry with a command takes on the wire.
pub(super) const ENTRY_BYTES: u64 = Command::BYTES as u64 + 10;

/// The library keeps id 0 for nobody.
pub(super) fn id(node: NodeId) -> u64 {
    u64::from(node.0) + 1
}

pub(super) fn node(id: u64) -> Option<NodeId> {
    Some(NodeId(id.checked_sub(1)? as u8))
}

/// All but the ticks, which are the clock's.
pub(super) fn config(node: NodeId, applied: Index, settings: &Settings) -> raft::Config {
    raft::Config {
        applied: applied.0,
        max_size_per_msg: settings.batch as u64 * ENTRY_BYTES,
        max_inflight_msgs: settings.inflight,
        check_quorum: settings.check_quorum,
        pre_vote: settings.pre_vote,
        read_only_option: match settings.reads {
            Reads::Lease => ReadOnlyOption::LeaseBased,
            Reads::Index | Reads::Log => ReadOnlyOption::Safe,
        },
        ..raft::Config::new(id(node))
    }
}

pub(super) fn role(state: StateRole) -> Role {
    match state {
        StateRole::Follower => Role::Follower,
        StateRole::PreCandidate => Role::PreCandidate,
        StateRole::Candidate => Role::Candidate,
        StateRole::Leader => Role::Leader,
    }
}

pub(super) fn is_change(entry: &pb::Entry) -> bool {
    entry.entry_type == pb::EntryType::EntryConfChangeV2
}

pub(super) fn entry(entry: &pb::Entry) -> Entry {
    let payload = if is_change(entry) {
        let (sets, _) = entry.context.as_chunks();
        let [voters, outgoing, learners] =
            [0, 1, 2].map(|at| NodeSet(u32::from_le_bytes(sets[at])));
        Payload::Membership(Membership { voters, outgoing, learners })
    } else {
        Command::from_bytes(&entry.data).map_or(Payload::Noop, Payload::Command)
    };
    Entry { term: Term(entry.term), payload }
}

/// The library logs the steps of a change. Its outcome, which the kit logs, rides in the context.
pub(super) fn context(target: Membership) -> Vec<u8> {
    [target.voters, target.outgoing, target.learners].map(|set| set.0.to_le_bytes()).concat()
}

/// The steps from one configuration to the next.
pub(super) fn change(from: Membership, to: Membership) -> pb::ConfChangeV2 {
    let mut change = pb::ConfChangeV2::default();
    if to.is_joint() {
        change.transition = ConfChangeTransition::Explicit;
    }
    for (change_type, nodes) in [
        (ConfChangeType::AddNode, to.voters - from.voters),
        (ConfChangeType::AddLearnerNode, to.learners - from.learners),
        (ConfChangeType::RemoveNode, (from.voters | from.learners) - (to.voters | to.learners)),
    ] {
        for node_id in nodes.iter().map(id) {
            change.changes.push(pb::ConfChangeSingle {
                change_type,
                node_id,
                ..Default::default()
            });
        }
    }
    change
}

/// A change of more than one step has to pass through a joint configuration.
pub(super) fn first_stage(from: Membership, voters: NodeSet, learners: NodeSet) -> Membership {
    let direct = Membership { voters, learners, outgoing: NodeSet::EMPTY };
    let is_direct = change(from, direct).changes.len() <= 1;
    if is_direct { direct } else { Membership { outgoing: from.voters, ..direct } }
}

pub(super) fn conf_state(membership: Membership) -> pb::ConfState {
    let Membership { voters, outgoing, learners } = membership;
    let ids = |nodes: NodeSet| nodes.iter().map(id).collect();
    pb::ConfState {
        voters: ids(voters),
        voters_outgoing: ids(outgoing),
        learners: ids(learners - outgoing),
        learners_next: ids(learners & outgoing),
        ..Default::default()
    }
}

pub(super) fn membership(state: &pb::ConfState) -> Membership {
    let nodes = |ids: &[u64]| ids.iter().filter_map(|id| node(*id)).collect::<NodeSet>();
    Membership {
        voters: nodes(&state.voters),
        outgoing: nodes(&state.voters_outgoing),
        learners: nodes(&state.learners) | nodes(&state.learners_next),
    }
}

/// A read's context. `boot` is random, so that no two nodes, or lives of one, share a context.
pub(super) fn read_context(boot: u64, read: u64) -> Vec<u8> {
    [boot, read].map(u64::to_le_bytes).concat()
}

/// The `boot` and `read` of a context.
pub(super) fn read(context: &[u8]) -> (u64, u64) {
    let (words, _) = context.as_chunks();
    (u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1]))
}
