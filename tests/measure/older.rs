//! Commits from before the suite gained a target.

use benchbot::internals::model::{RunFile, Verdict};

use crate::repo::Repo;

const FILE: &str = ".benchbot/suites/default.toml";

fn suite(targets: &[&str]) -> String {
    let build: Vec<_> = targets.iter().map(|name| format!("cp {name}.src {name}.sh")).collect();
    let table = |name: &&str| {
        format!("[[benchmark]]\nname = '{name}'\nrun = 'sh {name}.sh'\nformat = 'go'\n")
    };
    format!(
        "build = '{}'\n[matrix]\nn = [1]\n{}",
        build.join(" && "),
        targets.iter().map(table).collect::<String>()
    )
}

/// `main` has gained the target `new` in its last commit.
fn project() -> Repo {
    let repo = Repo::with_suite(&suite(&["old"]));
    repo.commit("old.src", "echo BenchmarkOld 1 $(cat cost) ns/op");
    repo.write("new.src", "echo BenchmarkNew 1 5 ns/op");
    repo.commit(FILE, &suite(&["old", "new"]));
    repo
}

fn verdicts(run: &RunFile) -> Vec<(&str, Verdict)> {
    run.rows.iter().map(|row| (row.key.harness_name(), row.verdict.unwrap())).collect()
}

#[test]
fn a_new_target_is_added_with_its_numbers_and_the_others_get_their_verdicts() {
    let repo = project();
    repo.write("cost", "150");
    let run = repo.run("run --base HEAD~");
    assert_eq!(
        verdicts(&run),
        [("Old", Verdict::Regressed), ("New", Verdict::Added)],
        "{:?}",
        run.failures
    );
    assert_eq!(run.rows[1].head.as_ref().unwrap().median, 5.0);

    repo.write("new.src", "exit 3");
    assert_eq!(repo.run("run --base HEAD~").verdict, Verdict::Failed);
}

#[test]
fn a_target_that_is_added_to_a_command_is_too() {
    let repo = project();
    let both = suite(&["old"]).replace("sh old.sh", "sh old.sh && sh new.src");
    repo.write(FILE, &both);
    let run = repo.run("run --base HEAD~");
    assert_eq!(verdicts(&run), [("Old", Verdict::Unchanged), ("New", Verdict::Added)]);
}

#[test]
fn a_branch_that_is_behind_has_what_it_has_measured() {
    let repo = project();
    repo.git("switch --create topic HEAD~");
    repo.commit("cost", "150");
    repo.git("switch main");
    let run = repo.run("run --base main~ --head topic");
    assert_eq!(verdicts(&run), [("Old", Verdict::Regressed)], "{:?}", run.failures);
    assert!(
        run.notes.concat().contains("behind its base branch, and does not have `new`"),
        "{:?}",
        run.notes
    );
}

#[test]
fn a_head_that_takes_a_target_out_of_its_own_suite_does_not_pass() {
    let repo = project();
    repo.git("switch --create topic");
    repo.git("rm new.src");
    repo.commit(FILE, &suite(&["old"]));
    assert_eq!(
        verdicts(&repo.run("run")),
        [("new", Verdict::Removed), ("Old", Verdict::Unchanged)]
    );
    repo.git("switch main");
    assert_eq!(repo.run("run --base main --head topic").verdict, Verdict::Failed);
}
