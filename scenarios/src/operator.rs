//! What the operator does to a running cluster. Each action takes its choices from one number.

use escapement::Context;

use crate::{Membership, NodeId, NodeSet, Raft, Server};

pub(crate) fn transfer<R: Raft>(
    server: &mut Server<R>,
    cx: &mut Context<'_, Server<R>>,
    pick: u32,
) {
    let others = server.status.membership.voters.without(NodeId(cx.id().0 as u8));
    // With nobody to name, the step still happens, and the node refuses.
    server.transfer(cx, nth(others, pick).unwrap_or(NodeId(cx.id().0 as u8)));
}

pub(crate) fn change_membership<R: Raft>(
    server: &mut Server<R>,
    cx: &mut Context<'_, Server<R>>,
    pick: u32,
) {
    let everyone = (0..cx.cluster_size() as u8).map(NodeId).collect();
    let (voters, learners) = next_members(server.status.membership, everyone, pick);
    cx.note(|| {
        format!(
            "is asked for the members {}",
            Membership { voters, learners, ..Membership::default() }
        )
    });
    server.change_membership(cx, voters, learners);
}

fn next_members(current: Membership, everyone: NodeSet, pick: u32) -> (NodeSet, NodeSet) {
    let Membership { voters, learners, .. } = current;
    let one = |from| nth(from, pick / 8).into_iter().collect::<NodeSet>();
    let (joiner, leaver) = (one(everyone - voters), one(voters));
    let can_shrink = voters.len() > 1;
    let (voters, learners) = match pick % 8 {
        0 => (voters, (learners | joiner) - (learners & joiner)),
        1 if !joiner.is_empty() => ((voters | joiner) - leaver, learners),
        2 if !(NodeSet(pick >> 8) & everyone).is_empty() => {
            (NodeSet(pick >> 8) & everyone, learners)
        }
        3 if can_shrink => (voters - leaver, learners | leaver),
        4 if can_shrink => (voters - leaver, learners),
        _ if joiner.is_empty() && can_shrink => (voters - leaver, learners),
        _ => (voters | joiner, learners),
    };
    (voters, learners - voters)
}

fn nth(nodes: NodeSet, pick: u32) -> Option<NodeId> {
    nodes.iter().nth(pick as usize % nodes.len().max(1))
}
