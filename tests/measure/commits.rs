//! Which commits and which suite a run takes, and what it leaves behind.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, Stdio};

use benchbot::internals::model::{Row, RunFile};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::repo::{COST_SUITE, Repo, costs, run_file, stderr};

#[test]
fn a_branch_is_compared_with_where_it_left_main() {
    let repo = Repo::with_suite(COST_SUITE);
    let fork = repo.git("rev-parse HEAD");
    repo.commit("cost", "999");
    repo.git("switch --create feature HEAD~");
    let head = repo.commit("cost", "120");

    let mut from_a_subfolder = repo.benchbot("run");
    from_a_subfolder.current_dir(repo.path(".benchbot"));
    let run = run_file(from_a_subfolder);
    assert_eq!([run.base.sha.as_str(), run.head.sha.as_str()], [fork, head]);
    assert_eq!(costs(&run), [100.0, 120.0]);
    assert_eq!(costs(&repo.run("run --base main --head feature~")), [999.0, 100.0]);
}

#[test]
fn commits_on_main_that_are_not_pushed_are_part_of_the_change() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.git("update-ref refs/remotes/origin/main HEAD");
    repo.commit("cost", "110");
    assert_eq!(costs(&repo.run("run")), [100.0, 110.0]);

    repo.git("switch --create feature");
    repo.commit("cost", "120");
    assert_eq!(costs(&repo.run("run")), [110.0, 120.0]);
}

#[test]
fn the_working_tree_is_measured_as_it_is_and_the_repository_is_left_untouched() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write("deleted", "1");
    repo.commit(".gitignore", "ignored");
    repo.git("tag v1");
    repo.write("cost", "150");
    repo.git("add cost");
    repo.write("cost", "200");
    repo.write("untracked", "3");
    repo.write("ignored", "4");
    fs::remove_file(repo.path("deleted")).unwrap();
    let build = "git describe --tags && cat cost deleted untracked ignored > all; mv all cost";
    let suite = format!("build = '{build}'\n{COST_SUITE}");
    repo.write(".benchbot/suites/default.toml", &suite);
    let state = || {
        let listing = ["-c", "find . -type f -exec cksum {} + | sort"];
        Command::new("sh").args(listing).current_dir(repo.path("")).output().unwrap().stdout
    };
    let before = state();

    let run = repo.run("run");
    assert_eq!(costs(&run), [1001.0, 2003.0]);
    assert_eq!(run.head.label.as_deref(), Some("working tree"));
    assert!(!run.repeat.contains("--head"));
    assert_eq!(state(), before);
    assert_eq!(repo.temporary_files(), 0);
}

#[test]
fn a_run_from_a_git_hook_leaves_the_branch_and_the_index_alone() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write("cost", "120");
    let mut from_a_hook = repo.benchbot("run --rounds 1");
    from_a_hook.env("GIT_DIR", repo.path(".git"));
    from_a_hook.env("GIT_INDEX_FILE", repo.path(".git/index"));
    assert_eq!(costs(&run_file(from_a_hook)), [100.0, 120.0]);
    assert_eq!(repo.git("status --short --branch"), "## main\n M cost");
}

#[test]
fn a_linked_worktree_and_a_shallow_clone_work() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.commit("cost", "110");
    repo.git("worktree add ../linked");
    repo.git("clone --depth=1 --no-local . ../shallow");
    for name in ["linked", "shallow"] {
        fs::write(repo.outside(name).join("cost"), "130").unwrap();
        let mut command = repo.benchbot("run");
        command.current_dir(repo.outside(name));
        assert_eq!(costs(&run_file(command)), [110.0, 130.0], "{name}");
    }
}

#[test]
fn the_repeat_command_repeats_the_run() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.commit("cost", "120");
    let first = repo.run("run --base HEAD~ --filter 'W*' --rounds 4");
    repo.commit("cost", "999");
    let again = repo.run(first.repeat.strip_prefix("benchbot ").unwrap());
    // Causes come from the profiler's samples, which no seed repeats.
    let measured = |run: RunFile| {
        let rows = run.rows.into_iter().map(|row| Row { causes: Vec::new(), ..row });
        (run.seed, Vec::from_iter(rows))
    };
    assert_eq!(measured(again), measured(first));
}

#[test]
fn each_mistake_is_named_and_exits_with_2() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write(".benchbot/suites/broken.toml", "biuld = 'make'");
    for (args, message) in [
        ("run defualt", "no suite `defualt`; did you mean `default`?"),
        ("run broken", "broken.toml:1:1: unknown key `biuld`"),
        ("run --base nowhere", "`nowhere` is not a branch, tag or commit"),
        ("run --rounds 0", "0 is not in 1..=10000"),
        ("run --rig lab", "--config <FILE>"),
        ("run --json --filter Nothing", "the filter matches no benchmark"),
    ] {
        let done = repo.output(args);
        assert!(stderr(&done).contains(message), "{args}: {}", stderr(&done));
        assert_eq!(done.status.code(), Some(2), "{args}");
    }
    fs::remove_dir_all(repo.path(".benchbot")).unwrap();
    assert!(stderr(&repo.output("run")).contains("benchbot init"));
}

#[test]
fn ctrl_c_leaves_no_process_and_no_file_behind() {
    let build = "build = 'setsid sleep 60 & echo started $!; wait'";
    let repo = Repo::with_suite(&format!("{build}\n{COST_SUITE}"));
    repo.write("cost", "120");
    let mut benchbot = repo.benchbot("run").stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(benchbot.stderr.take().unwrap());
    let mut lines = progress.by_ref().lines().map(Result::unwrap);
    let sleeper = lines.find_map(|line| line.strip_prefix("started ")?.parse().ok());
    assert_ne!(repo.temporary_files(), 0);

    kill(Pid::from_raw(benchbot.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(benchbot.wait().unwrap().code(), Some(2));
    assert!(kill(Pid::from_raw(sleeper.unwrap()), None).is_err());
    assert_eq!(repo.temporary_files(), 0);
}

#[test]
fn html_writes_the_report_and_its_charts_as_one_file_that_needs_nothing_else() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write("cost", "150");
    assert!(repo.output("run --html ../run.html").status.success());
    let page = std::fs::read_to_string(repo.outside("run.html")).unwrap();
    assert!(page.contains("1 regressed (+50.0%)") && page.contains("<svg"));
    // Where the shell could be profiled, the flame graph's script is in the file itself.
    assert!(!page.contains(" src=") && !page.contains("href=\"/"));
}

#[test]
fn a_suite_extends_one_from_another_repository() {
    let shared = Repo::with_suite(COST_SUITE);
    let pinned = shared.git("rev-parse HEAD");
    let repo = Repo::with_suite(&format!(
        "extends = {{ repo = 'acme/shared', commit = '{pinned}', suite = 'default' }}"
    ));
    repo.commit("cost", "120");

    let mut run = repo.benchbot("run --base HEAD~");
    run.env("GH_HOST", "127.0.0.1").env("GIT_CONFIG_COUNT", "1");
    run.env("GIT_CONFIG_KEY_0", format!("url.{}.insteadOf", shared.path("").display()));
    run.env("GIT_CONFIG_VALUE_0", "https://127.0.0.1/acme/shared.git");
    assert_eq!(costs(&run_file(run)), [100.0, 120.0]);
}

#[test]
fn the_last_release_is_the_highest_version_before_the_head() {
    let repo = Repo::with_suite(COST_SUITE);
    assert!(stderr(&repo.output("run --base last-release")).contains("release"));
    for (cost, tag) in [("110", "v1.9.0"), ("120", "v1.10.0"), ("130", "nightly")] {
        repo.commit("cost", cost);
        repo.git(&format!("tag {tag}"));
    }
    repo.commit("cost", "140");
    let run = repo.run("run --base last-release");
    assert_eq!((costs(&run), run.base.label.as_deref()), ([120.0, 140.0], Some("v1.10.0")));
}

#[test]
fn what_is_not_committed_in_a_submodule_is_measured_and_left_as_it_is() {
    let (repo, library) =
        (Repo::with_suite(&COST_SUITE.replace("cat cost", "cat lib/cost")), Repo::with_suite(""));
    repo.git(&format!(
        "-c protocol.file.allow=always submodule add '{}' lib",
        library.path("").display()
    ));
    repo.commit("README", "words");
    repo.write("lib/cost", "900");
    assert_eq!(costs(&repo.run("run --rounds 3")), [100.0, 900.0]);
    assert_eq!(repo.git("-C lib status --short"), "M cost");

    repo.git(
        "-C lib -c user.name=test -c user.email=test@example.org commit --all --message=unpushed",
    );
    assert_eq!(costs(&repo.run("run --rounds 3")), [100.0, 900.0]);
}

#[test]
fn edits_that_git_was_told_to_overlook_are_measured_and_keep_their_marks() {
    for (mark, tag) in [("--assume-unchanged", "h cost"), ("--skip-worktree", "S cost")] {
        let repo = Repo::with_suite(COST_SUITE);
        repo.git(&format!("update-index {mark} cost"));
        repo.write("cost", "900");
        assert_eq!(costs(&repo.run("run --rounds 3")), [100.0, 900.0], "{mark}");
        assert_eq!(repo.git("ls-files -v cost"), tag);
    }
}

#[test]
fn a_sparse_checkout_is_measured_with_the_files_that_it_leaves_out() {
    let repo = Repo::with_suite(
        &COST_SUITE.replace("cat cost", "cat far/tens near/ones | xargs | tr -d \" \""),
    );
    repo.write("far/tens", "1");
    repo.commit("near/ones", "0");
    repo.git("sparse-checkout set --sparse-index .benchbot near");
    repo.write("near/ones", "5");
    assert!(!repo.path("far").exists());
    assert_eq!(costs(&repo.run("run --rounds 3")), [10.0, 15.0]);
    repo.write("far/tens", "7");
    assert_eq!(costs(&repo.run("run --rounds 3")), [10.0, 75.0]);
}

#[test]
fn submodules_come_from_the_checkout_when_their_remotes_are_out_of_reach() {
    let repo = Repo::with_suite(&COST_SUITE.replace("cat cost", "cat \"my lib/inner/cost\""));
    let (library, inner) = (Repo::with_suite(""), Repo::with_suite(""));
    let submodule = "-c protocol.file.allow=always submodule";
    library.git(&format!("{submodule} add '{}' inner", inner.path("").display()));
    library.commit("README", "words");
    repo.git(&format!(
        "{submodule} add --depth 1 'file://{}' 'my lib'",
        library.path("").display()
    ));
    repo.git(&format!("{submodule} update --init --recursive"));
    repo.commit("README", "words");
    drop((library, inner));

    repo.write("README", "other words");
    let run = repo.run("run --rounds 3");
    assert_eq!((costs(&run), run.notes.concat().contains("submodule")), ([100.0, 100.0], false));

    repo.git("-C 'my lib/inner' update-index --assume-unchanged cost");
    repo.write("my lib/inner/cost", "900");
    assert_eq!(costs(&repo.run("run --rounds 3")), [100.0, 900.0]);

    // Commits that were never pushed, while the base has the ones before them.
    repo.git("-C 'my lib/inner' update-index --no-assume-unchanged cost");
    for folder in ["my lib/inner", "my lib", "."] {
        let author = "-c user.name=test -c user.email=test@example.org";
        repo.git(&format!("-C '{folder}' {author} commit --all --message=slower"));
    }
    assert_eq!(costs(&repo.run("run --base HEAD~ --head HEAD --rounds 3")), [100.0, 900.0]);
}

#[test]
fn in_a_fork_the_base_is_on_the_remote_that_the_branch_tracks() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.git("update-ref refs/remotes/origin/main HEAD");
    repo.git("switch --create topic");
    let theirs = repo.commit("cost", "300");
    repo.git("remote add theirs ../nowhere");
    repo.git(&format!("update-ref refs/remotes/theirs/main {theirs}"));
    repo.git("branch --set-upstream-to theirs/main");
    repo.commit("README", "words");
    assert_eq!(costs(&repo.run("run --rounds 3")), [300.0, 300.0]);
}

#[test]
fn a_clone_that_has_nothing_to_compare_with_says_to_fetch_more() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.commit("cost", "150");
    repo.git("branch topic");
    for (folder, options) in [("one", "--single-branch --branch topic"), ("shallow", "--depth 1")] {
        repo.git(&format!("clone {options} 'file://{}' ../{folder}", repo.path("").display()));
        if folder == "one" {
            repo.git("-C ../one update-ref --no-deref -d refs/remotes/origin/HEAD");
        }
        let done = repo.benchbot("run").current_dir(repo.outside(folder)).output().unwrap();
        assert!(
            done.status.code() == Some(2) && stderr(&done).contains("fetch more history"),
            "{}",
            stderr(&done)
        );
    }
}

#[tokio::test]
async fn a_failure_of_git_is_no_missing_branch() {
    let repo = Repo::with_suite(COST_SUITE);
    let git = benchbot::internals::git::Git::new(repo.path(""));
    assert!(git.branch_tip("main").await.unwrap().is_some());
    for missing in ["other", "main~1", "a..b", "abcdef1"] {
        assert_eq!(git.own_commit(missing).await.unwrap(), None);
    }
    repo.write(".git/config", "[damaged");
    assert!(git.branch_tip("main").await.is_err() && git.own_commit("abcdef1").await.is_err());
}
