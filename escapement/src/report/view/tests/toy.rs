//! A primary-backup register to draw. Its backups answer reads, so those can be stale.

use crate::linearizability::{Register, RegisterInput, RegisterOutput};
use crate::prelude::*;
use crate::{Cell, Row};

pub const PRIMARY: NodeId = NodeId(0);
const APPENDED: Mark = Mark::new("appended");
const HEARTBEAT: Duration = Duration::from_millis(50);
const CELLS_SHOWN: usize = 20;

pub struct Replica {
    id: NodeId,
    commit: usize,
    /// Written into every text that the node shows.
    motto: &'static str,
}

#[derive(Clone, Debug)]
pub enum Message {
    Append { after: usize, values: Vec<u32> },
    Holds(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Heartbeat;

impl Node for Replica {
    type Config = &'static str;
    type Message = Message;
    type Timer = Heartbeat;
    type Disk = Vec<u32>;
    type Request = RegisterInput<u32>;
    type Response = RegisterOutput<u32>;

    fn boot(cx: &mut Context<'_, Self>, motto: &&'static str) -> Self {
        if cx.id() == PRIMARY {
            cx.set_timer(Heartbeat, HEARTBEAT);
        }
        Self { id: cx.id(), commit: 0, motto }
    }

    fn on_timer(&mut self, cx: &mut Context<'_, Self>, _: Heartbeat) {
        let after = cx.disk().len();
        cx.broadcast(Message::Append { after, values: Vec::new() });
        cx.set_timer(Heartbeat, HEARTBEAT);
    }

    fn on_message(&mut self, cx: &mut Context<'_, Self>, from: NodeId, message: Message) {
        let held = cx.disk().len();
        match message {
            Message::Append { after, values } => {
                self.commit = held.min(after);
                if after == held {
                    values.into_iter().for_each(|value| self.append(cx, value));
                }
                let held = cx.disk().len();
                cx.send(from, Message::Holds(held));
            }
            Message::Holds(after) => {
                self.commit = self.commit.max(after.min(held));
                if after < held {
                    let values = cx.disk()[after..].to_vec();
                    cx.send(from, Message::Append { after, values });
                }
            }
        }
    }

    fn on_request(&mut self, cx: &mut Context<'_, Self>, call: Call, request: Self::Request) {
        match request {
            RegisterInput::Write(value) if self.id == PRIMARY => {
                self.append(cx, value);
                cx.reply(call, RegisterOutput::Done);
            }
            RegisterInput::Read => {
                let value = cx.disk().last().copied();
                cx.reply(call, RegisterOutput::Value(value));
            }
            _ => cx.redirect(call, Some(PRIMARY)),
        }
    }

    fn portray(&self, log: &Vec<u32>) -> Portrait {
        let hidden = log.len().saturating_sub(CELLS_SHOWN);
        let cell = |value: &u32| Cell {
            shade: u64::from(value / 10 % 100),
            text: format!("{value}{}", self.motto),
        };
        let row = Row {
            name: "log",
            first: hidden as u64 + 1,
            cells: log[hidden..].iter().map(cell).collect(),
            pins: vec![("snapshot", hidden as u64), ("commit", self.commit as u64)],
        };
        Portrait {
            role: if self.id == PRIMARY { "primary" } else { "backup" },
            detail: self.motto.into(),
            progress: Some(self.commit as u64),
            fields: vec![("entries", format!("{}{}", log.len(), self.motto))],
            rows: vec![row],
        }
    }
}

impl Replica {
    fn append(&self, cx: &mut Context<'_, Self>, value: u32) {
        cx.write(value);
        cx.sync(0);
        cx.mark(APPENDED);
        cx.note(|| format!("appends {value}{}", self.motto));
    }
}

pub struct ReadsAndWrites;

impl Workload for ReadsAndWrites {
    type Model = Register<u32>;

    fn model(&self) -> Register<u32> {
        Register::default()
    }

    fn next(&mut self, unique: u32, rng: &mut Rng) -> RegisterInput<u32> {
        if rng.one_in(2) { RegisterInput::Read } else { RegisterInput::Write(unique) }
    }
}
