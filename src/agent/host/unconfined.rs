//! Runners with no sandbox: the environment that keeps each to its side's code, and the trace that checks it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, mem};

use anyhow::Result;

use super::handle::Handle;
use super::strays::{Evidence, tree_that_owns};
use super::tracer::{Opened, Tracer};
use crate::agent::protocol::separation::{BuildFacts, Separation, Stray};
use crate::agent::runner::RunnerSetup;
use crate::agent::workspace::Workspace;
use crate::model::{Build, Side, Sides};
use crate::toolchain::{self, layouts, python};

/// Variables that are not passed on, because they would send both sides' builds or Git commands to one place.
fn shared_places() -> impl Iterator<Item = &'static str> {
    let git =
        ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];
    toolchain::all(|toolchain| toolchain.output_variables).copied().chain(git)
}

#[derive(Default)]
pub struct Unconfined {
    pub separation: Separation,
    /// Every working tree of the user's repository.
    working_trees: Vec<PathBuf>,
    trace: Option<Trace>,
}

#[derive(Default)]
struct Trace {
    tracers: Vec<(Side, Tracer)>,
    /// Why a runner could not be traced.
    refusal: Option<String>,
}

impl Unconfined {
    pub fn separate(&mut self, separation: Separation) {
        let listed = git(&separation.repository, &["worktree", "list", "--porcelain"]);
        let lines = listed.split(|byte| *byte == b'\n');
        let trees = lines.filter_map(|line| line.strip_prefix(b"worktree "));
        let top = git(&separation.repository, &["rev-parse", "--show-toplevel"]);
        // For a submodule, the list names its Git folder.
        let trees = trees.chain(top.strip_suffix(b"\n"));
        self.working_trees = trees.flat_map(|tree| path(tree).canonicalize()).collect();
        self.separation = separation;
    }

    /// Puts the build where its commands are to find it, and gives its checkout.
    pub fn enter(&self, workspace: &mut Workspace, build: Build) -> Result<PathBuf> {
        workspace.make_live(Some(build).filter(|_| !self.separation.own_paths))?;
        Ok(workspace.folder(build).join("src"))
    }

    pub fn start_runner(
        &mut self,
        workspace: &mut Workspace,
        build: Build,
        setup: &RunnerSetup,
    ) -> Result<Handle> {
        let env = self.environment(&self.enter(workspace, build)?)?;
        let start = || {
            let mut command = Command::new(env::current_exe()?);
            command.args(["agent", "runner"]);
            for name in shared_places() {
                command.env_remove(name);
            }
            command.envs(&env);
            Handle::start(command, setup)
        };
        if let Some(trace) = &mut self.trace {
            match Tracer::around(start) {
                Ok((tracer, runner)) => {
                    trace.tracers.push((build.side, tracer));
                    return runner;
                }
                Err(error) => trace.refusal = Some(format!("{error:#}")),
            }
        }
        start()
    }

    /// The variables that replace the user's own for the commands in `checkout`.
    fn environment(&self, checkout: &Path) -> Result<BTreeMap<OsString, OsString>> {
        let var = |name: &str| {
            env::var(name).ok().filter(|_| shared_places().all(|shared| shared != name))
        };
        let folders = toolchain::all(|toolchain| (toolchain.own_folders)(checkout, &var));
        let mut own: BTreeMap<OsString, OsString> =
            folders.map(|(name, value)| (name.into(), value.into())).collect();
        let Separation { own_installs, python_roots, .. } = &self.separation;
        let mut first = BTreeMap::<&str, Vec<PathBuf>>::new();
        let python_folders = first.entry(python::SEARCH_VARIABLE).or_default();
        let prefix = layouts::own_folder(checkout).join("installs");
        python_folders.extend(python::packages_under(&prefix));
        python_folders.extend(python_roots.iter().map(|root| checkout.join(root)));
        if *own_installs {
            let installs = toolchain::all(|toolchain| (toolchain.install_under)(&prefix));
            own.extend(installs.map(|(name, value)| (name.into(), value.into())));
            first.insert("PATH", vec![prefix.join("bin")]);
        }
        for name in toolchain::search_paths() {
            let users: Vec<PathBuf> = env::var_os(name).iter().flat_map(env::split_paths).collect();
            let mut folders = first.remove(name).unwrap_or_default();
            for folder in &users {
                // The user's folder stays second, for files that Git ignores. The trace reports any code used there.
                folders.extend(
                    self.same_place_in(checkout, folder).into_iter().chain([folder.clone()]),
                );
            }
            if folders != users {
                own.insert(name.into(), env::join_paths(folders)?);
            }
        }
        Ok(own)
    }

    /// None unless `folder` is one of the project's, in a working tree.
    fn same_place_in(&self, checkout: &Path, folder: &Path) -> Option<PathBuf> {
        let folder =
            folder.is_absolute().then(|| folder.canonicalize().unwrap_or(folder.into()))?;
        let tree = tree_that_owns(&self.working_trees, &folder)?;
        Some(checkout.join(folder.strip_prefix(tree).ok()?))
    }

    /// Runners that start from now on are traced.
    pub fn begin_trace(&mut self) {
        self.trace = Some(Trace::default());
    }

    /// The traced runners must have ended. The inner error is why nothing is known.
    pub fn end_trace(
        &mut self,
        workspace: &mut Workspace,
        builds: &BuildFacts,
    ) -> Result<Result<Vec<Stray>, String>> {
        let Trace { tracers, refusal } = mem::take(&mut self.trace).unwrap_or_default();
        let mut opened = Sides::<Opened>::default();
        for (side, tracer) in tracers {
            opened[side].extend(tracer.finish());
        }
        if let Some(refusal) = refusal {
            return Ok(Err(refusal));
        } else if opened.base.is_empty() && opened.head.is_empty() {
            return Ok(Err("the kernel does not let benchbot read a command's memory, where the names of its files are".to_owned()));
        }
        let (agent, mut seen_at) = (env::current_exe()?, Sides::<PathBuf>::default());
        for side in Side::BOTH {
            opened[side].remove(&agent);
            seen_at[side] = self.enter(workspace, side.into())?;
        }
        let checkouts = Sides::from_fn(|side| workspace.folder(side.into()).join("src"));
        let Sides { base, head } = &builds.commits;
        let diff = ["diff-tree", "-r", "-z", "--name-only", base.as_str(), head.as_str()];
        let caches = toolchain::all(|toolchain| (toolchain.caches)());
        let evidence = Evidence {
            changed: git(&checkouts.head, &diff).split(|byte| *byte == 0).map(path).collect(),
            tool_caches: caches.flat_map(|cache| cache.canonicalize()).collect(),
            session: &workspace.root,
            working_trees: &self.working_trees,
            opened,
            builds,
            seen_at,
            checkouts,
        };
        Ok(Ok(evidence.strays()))
    }
}

/// Its output, which is empty where `folder` is in no repository.
fn git(folder: &Path, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new("git").args(arguments).current_dir(folder).output();
    output.map(|output| output.stdout).unwrap_or_default()
}

fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
