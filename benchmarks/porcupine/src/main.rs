//! porcupine-rs on the folder of histories that `tests/histories.rs` reads. Like that test, it checks
//! each verdict and prints the time spent in the checker.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use porcupine_rs::{Model, Operation, check_operations};

/// An operation with its outcome. That is `None` if there was no answer.
#[derive(Clone, Debug)]
enum Cas {
    Read(Option<Option<u8>>),
    Write(u8),
    Swap { expected: u8, new: u8, swapped: Option<bool> },
}

#[derive(Clone, Debug)]
struct Register;

impl Model for Register {
    type State = Option<u8>;
    type Op = Cas;
    type Metadata = ();

    fn init() -> Option<u8> {
        None
    }

    fn step(&held: &Option<u8>, operation: &Cas) -> (bool, Option<u8>) {
        match *operation {
            Cas::Read(seen) => (seen.unwrap_or(held) == held, held),
            Cas::Write(new) => (true, Some(new)),
            Cas::Swap { expected, new, swapped } if held == Some(expected) => {
                (swapped != Some(false), Some(new))
            }
            Cas::Swap { swapped, .. } => (swapped != Some(true), held),
        }
    }
}

#[derive(Clone, Debug)]
enum Verb {
    Get,
    Put,
    Append,
}

#[derive(Clone, Debug)]
struct Store;

impl Model for Store {
    type State = String;
    /// The verb, the key, and the value that was written or read.
    type Op = (Verb, String, String);
    type Metadata = ();

    fn partition_operations(history: &[Operation<Self>]) -> Vec<Vec<Operation<Self>>> {
        let mut keys: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for operation in history {
            keys.entry(&operation.op.1).or_default().push(operation.clone());
        }
        keys.into_values().collect()
    }

    fn init() -> String {
        String::new()
    }

    fn step(held: &String, (verb, _, value): &Self::Op) -> (bool, String) {
        match verb {
            Verb::Get if held != value => (false, String::new()),
            Verb::Get | Verb::Put => (true, value.clone()),
            Verb::Append => (true, [held.as_str(), value].concat()),
        }
    }
}

/// A line's process, its kind, and its operation as far as the line tells.
type Line<'a, Op> = (u32, &'a str, Op);

fn register_line(line: &str) -> Option<Line<'_, Cas>> {
    let words: Vec<_> = line.split([' ', '\t', '[', ']']).filter(|word| !word.is_empty()).collect();
    let [process, kind, verb, values @ ..] = words.get(3..)? else { return None };
    let value = |at: usize| values.get(at)?.parse().ok();
    let operation = match (*kind, *verb) {
        (":ok", ":read") => Cas::Read(Some(value(0))),
        (":info", _) | (_, ":read") => Cas::Read(None),
        (_, ":write") => Cas::Write(value(0)?),
        _ => {
            let swapped = (*kind != ":invoke").then_some(*kind == ":ok");
            Cas::Swap { expected: value(0)?, new: value(1)?, swapped }
        }
    };
    Some((process.parse().ok()?, kind, operation))
}

fn store_line(line: &str) -> Option<Line<'_, <Store as Model>::Op>> {
    let field = |name| Some(line.split_once(name)?.1.split([',', '}']).next()?.trim_matches('"'));
    let verb = match field(":f ")? {
        ":get" => Verb::Get,
        ":put" => Verb::Put,
        _ => Verb::Append,
    };
    let operation = (verb, field(":key ")?.into(), field(":value ")?.into());
    Some((field(":process ")?.parse().ok()?, field(":type ")?, operation))
}

fn judge<M: Model>(text: &str, parse: fn(&str) -> Option<Line<'_, M::Op>>) -> (bool, Duration) {
    let (mut history, mut open) = (Vec::<Operation<M>>::new(), BTreeMap::new());
    for (time, line) in (0..).zip(text.lines()) {
        let (process, kind, op) = parse(line).unwrap_or_else(|| panic!("cannot read `{line}`"));
        if kind == ":invoke" {
            open.insert(process, history.len());
            let (client_id, return_time) = (Some(process), i64::MAX);
            history.push(Operation { client_id, call_time: time, return_time, op, metadata: None });
        } else if kind != ":info" {
            let answered = &mut history[open[&process]];
            (answered.return_time, answered.op) = (time, op);
        }
    }
    let start = Instant::now();
    (check_operations(&history), start.elapsed())
}

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("usage: porcupine FOLDER"));
    let verdicts = fs::read_to_string(folder.join("verdicts.tsv"))?;
    let (mut checked, mut total) = (0, Duration::ZERO);
    for (name, expected) in verdicts.lines().filter_map(|line| line.split_once('\t')) {
        let text = fs::read_to_string(folder.join(name))?;
        let (linearizable, time) = match text.starts_with('{') {
            true => judge::<Store>(&text, store_line),
            false => judge::<Register>(&text, register_line),
        };
        assert_eq!(linearizable, expected == "linearizable", "{name}");
        (checked, total) = (checked + 1, total + time);
    }
    println!("checked {checked} histories in {:.1} ms", total.as_secs_f64() * 1e3);
    Ok(())
}
