//! Some of a harness's benchmarks, usually one, that run in a process of their own.

use std::sync::Arc;
use std::time::Duration;

use super::waits::Waits;
use crate::formats::{Command, Harness, Parsed, Selection, unnumbered};
use crate::model::{Mode, Side, Sides};
use crate::rig::{Env, Hooks, Outcome, Task};

/// Tells a command with a `list` which benchmark to run.
pub const PLACEHOLDER: &str = "BENCHBOT_BENCHMARK";

/// One way to start a harness. A suite's command may stand for several, as for each Go package.
pub struct Invocation {
    pub harness: &'static Harness,
    pub command: Command,
    pub env: Env,
}

/// A benchmark's name on each side that has it. They differ where a rule renames it.
pub type Member = Sides<Option<String>>;

#[derive(Clone, Default)]
pub struct Batch {
    /// None where the suite's own `list` gave the names.
    pub invocations: Sides<Option<Arc<Invocation>>>,
    pub members: Vec<Member>,
    pub length: Duration,
    pub way: usize,
    pub one_core: bool,
    pub waits: Waits,
    /// With this, the suite's own command runs as it is, and only the members' results are kept.
    pub plain: Option<PlainCommand>,
    /// In any but the paired mode, the one member runs `iterations` times and the whole process is measured.
    pub mode: Mode,
    pub iterations: Option<u64>,
}

/// What the suite's own command must share with the build, so that it does not build again.
#[derive(Clone, Copy)]
pub struct PlainCommand {
    pub hooks: Hooks,
    pub debug_info: bool,
}

/// What one round gave. A side that lacks the benchmarks has an empty outcome, and one that was not
/// reached, because the other failed or used up the time, has none.
pub type Outcomes = Sides<Option<Outcome>>;

/// A batch, and its first round, which is its warm-up. One that there was no time for has no outcomes.
pub type Tried = (Batch, Outcomes);

/// The name that the report uses.
pub fn name_of(member: &Member) -> &str {
    member.head.as_ref().or(member.base.as_ref()).map_or("", String::as_str)
}

impl Batch {
    /// The same way of running, for other benchmarks.
    pub fn with(&self, members: Vec<Member>) -> Batch {
        Batch { members, invocations: self.invocations.clone(), ..*self }
    }

    pub fn names(&self, side: Side) -> Vec<&str> {
        self.members.iter().filter_map(|member| member[side].as_deref()).collect()
    }

    /// `whole` runs all of the benchmarks. None where the side has none of these.
    pub fn task(&self, side: Side, mut whole: Task) -> Option<Task> {
        let names = self.names(side);
        let first = names.first()?;
        if let Some(PlainCommand { hooks, debug_info }) = self.plain {
            return Some(Task { hooks, debug_info, ..whole });
        }
        let Some(invocation) = &self.invocations[side] else {
            whole.env.insert(PLACEHOLDER.to_owned(), first.to_string());
            return Some(whole);
        };
        let cores = invocation.harness.cores.filter(|_| self.one_core);
        whole.env.extend(cores.map(|name| (name.to_owned(), "1".to_owned())));
        whole.count_instructions = self.mode == Mode::Instructions;
        let mut command = invocation.command.clone();
        // Benchmarks that share a name run together, and so keep their numbers.
        let is_numbered = invocation.harness.names.is_none();
        let names: Vec<_> =
            names.iter().map(|name| if is_numbered { unnumbered(name) } else { name }).collect();
        let in_slices = self.waits == Waits::Avoided;
        let selection = Selection { names: &names, length: self.length, way: self.way, in_slices };
        (invocation.harness.select)(&mut command, &selection);
        if let (Some(count), Some(iterations)) = (invocation.harness.count, self.iterations) {
            count(&mut command, iterations);
        }
        Some(invocation.task(&command, whole))
    }

    /// Leaves only what belongs to the members. `group` is the name that a bare command's readings have.
    pub fn claim(&self, side: Side, group: &str, parsed: &mut Parsed) {
        let names = self.names(side);
        if self.plain.is_some() || self.invocations[side].is_some() {
            if !parsed.names().iter().any(|name| names.contains(name)) {
                parsed.restore_suffix();
            }
            parsed.suffix.clear();
            let is_missing = |listed: &&str| !parsed.names().contains(listed);
            let missing: Vec<&str> = names.iter().copied().filter(is_missing).collect();
            for name in parsed.names_mut().filter(|name| !names.contains(&name.as_str())) {
                // What a benchmark prints without a newline comes before its name.
                if let Some(listed) = missing
                    .iter()
                    .filter(|listed| name.ends_with(**listed))
                    .max_by_key(|listed| listed.len())
                {
                    *name = listed.to_string();
                }
            }
            parsed.retain(|name| names.contains(&name));
        } else if let [listed] = names[..] {
            for name in parsed.names_mut() {
                if name == group {
                    *name = listed.to_owned();
                } else if !name.contains(listed) {
                    *name = format!("{listed}/{name}");
                }
            }
        }
    }
}

impl Invocation {
    pub fn task(&self, command: &Command, mut whole: Task) -> Task {
        whole.env.extend(self.env.clone());
        Task { run: command.to_string(), plugin: self.harness.plugin.map(|make| make()), ..whole }
    }
}
