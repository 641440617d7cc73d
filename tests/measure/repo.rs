//! A user's repository, with a home and a temporary folder of its own.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use benchbot::internals::model::{Row, RunFile};
use tempfile::TempDir;

/// Reports the number in the file `cost` as a time, so that results are exact.
pub const COST_SUITE: &str = r#"
[[benchmark]]
name = "micro"
run = 'echo "BenchmarkWork 1 $(cat cost) ns/op"'
format = "go"
"#;

pub struct Repo {
    folder: TempDir,
}

impl Repo {
    /// With one commit on `main`, where the cost is 100.
    pub fn with_suite(suite: &str) -> Repo {
        let repo = Repo { folder: TempDir::new().unwrap() };
        fs::create_dir(repo.path("")).unwrap();
        fs::create_dir(repo.outside("tmp")).unwrap();
        repo.git("init --initial-branch=main");
        repo.write(".benchbot/suites/default.toml", suite);
        repo.commit("cost", "100");
        repo
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.outside("my repo").join(file)
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Gives the commit's id.
    pub fn commit(&self, file: &str, text: &str) -> String {
        self.write(file, text);
        self.git("add --all");
        self.git("-c user.name=test -c user.email=test@example.org commit --message=change");
        self.git("rev-parse HEAD")
    }

    pub fn git(&self, args: &str) -> String {
        let done = self.command("git", args).output().unwrap();
        assert!(done.status.success(), "git {args}: {}", stderr(&done));
        String::from_utf8_lossy(&done.stdout).trim().to_owned()
    }

    pub fn benchbot(&self, args: &str) -> Command {
        self.command(crate::exe::EXE, args)
    }

    /// With Rust and Go at hand, and `$RAN` naming the file `ran` outside the repository.
    pub fn with_toolchains(&self, args: &str) -> Command {
        let mut command = self.benchbot(args);
        let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
        command.env("PATH", format!("{}:{}", toolchain.display(), std::env::var("PATH").unwrap()));
        command.env("RAN", self.outside("ran")).env("GOTOOLCHAIN", "local");
        command
    }

    pub fn output(&self, args: &str) -> Output {
        self.benchbot(args).output().unwrap()
    }

    pub fn run(&self, args: &str) -> RunFile {
        run_file(self.benchbot(args))
    }

    pub fn temporary_files(&self) -> usize {
        fs::read_dir(self.outside("tmp")).unwrap().count()
    }

    fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(args).unwrap());
        command.current_dir(self.path("")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.outside(""));
        command.env("TMPDIR", self.outside("tmp"));
        command
    }
}

pub fn run_file(mut command: Command) -> RunFile {
    let done = command.arg("--json").output().unwrap();
    serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("{}", stderr(&done)))
}

pub fn stderr(done: &Output) -> String {
    String::from_utf8_lossy(&done.stderr).into_owned()
}

pub fn row<'a>(run: &'a RunFile, metric: &str) -> &'a Row {
    let found = run.rows.iter().find(|row| row.key.metric == metric);
    found.unwrap_or_else(|| panic!("no {metric} in {run:#?}"))
}

/// What the base and the head of [`COST_SUITE`] cost.
pub fn costs(run: &RunFile) -> [f64; 2] {
    let row = row(run, "time");
    [&row.base, &row.head].map(|side| side.as_ref().expect("samples").median)
}
