//! The workflows that `init --actions` writes and the steps of `action.yml`, with the stand-in's events.

mod expression;
mod runner;
mod setting_up;

use std::fs;
use std::path::Path;
use std::time::Duration;

use benchbot::internals::fake_github::Edit;
use benchbot::internals::github::manifest::{Level, Permissions};
use serde_json::{Value, json};
use tempfile::TempDir;

use self::runner::{Actions, Run, SOURCE, USES, workflows_in};
use crate::github::{Call, Fault};
use crate::sample::{CONFIG, faster, parse_takes, slower, suite, tweak};
use crate::world::{SETTLE, has, lacks, mentions};

async fn gated() -> Actions {
    let actions = Actions::with(Edit::default()).await;
    actions.edit_workflow("benchbot.yml", "regression: false", "regression: true").await;
    actions
}

/// Changes the result that a run has kept.
async fn tamper(actions: &Actions, run: &Run, change: impl FnOnce(&mut Value)) {
    let mut result = serde_json::from_slice(&fs::read(run.result()).unwrap()).unwrap();
    change(&mut result);
    fs::write(run.result(), result.to_string()).unwrap();
    actions.upload(run, &run.result()).await;
}

async fn names_started(actions: &Actions) -> Vec<String> {
    actions.started().await.into_iter().map(|job| job.name).collect()
}

#[tokio::test]
async fn a_branch_and_a_fork_each_get_one_comment_that_follows_their_pushes() {
    let actions = gated().await;
    for (author, is_fork) in [("will", false), ("nina", true)] {
        let pr = actions.open(author, is_fork, slower()).await;
        let run = actions.measure().await;
        assert_eq!(run.code, 1, "{}", run.log);
        has(&run.summary(), "1 regressed");
        assert!(actions.github.bot_comments(pr).is_empty());
        actions.post(&run).await;
        has(&actions.comment(pr), "1 regressed");

        actions.github.push(pr, author, &faster()).await.unwrap();
        assert_eq!(actions.play().await.code, 0);
        actions.post(&run).await;
        has(&actions.comment(pr), "1 improved");
    }
}

#[tokio::test]
async fn only_a_push_starts_the_required_check_and_only_a_request_starts_another_runner() {
    let actions = Actions::with(Edit::default()).await;
    let pr = actions.open("will", false, slower()).await;
    assert_eq!(names_started(&actions).await, ["measure"]);
    for (label, asks) in
        [("dependencies", false), ("benchmarks", false), ("Bench", true), ("bench:io", true)]
    {
        actions.github.label(pr, "will", label).await;
        assert_eq!(
            names_started(&actions).await,
            Vec::from_iter(asks.then_some("request")),
            "{label}"
        );
    }
    for (comment, asks) in [
        ("/bench", true),
        ("/BENCH io", true),
        ("  /bench\n", true),
        ("Looks slower.\r\n/bench\r\nThanks", true),
        ("Again:\n/bench\tfilter=a", true),
        ("/benches/x.rs is slow", false),
        ("See /benches/x.rs and src/bench/y.rs", false),
        ("It is in src/bench", false),
        ("Write `/bench approve SHA` to go on", false),
    ] {
        actions.github.comment(pr, "will", comment).await;
        assert_eq!(
            names_started(&actions).await,
            Vec::from_iter(asks.then_some("request")),
            "{comment}"
        );
    }
    // Even a run whose job is skipped would take the place of the last push's.
    let on = &runner::yaml(&runner::initialised(&[]).await["benchbot.yml"])["on"];
    assert_eq!(*on, json!({"pull_request": null, "merge_group": null}));
}

#[tokio::test]
async fn requests_neither_cancel_each_other_nor_replace_the_full_report() {
    let other =
        "[[benchmark]]\nname = 'disk'\nformat = 'go'\nrun = 'echo BenchmarkDisk 1 900 ns/op'";
    let files = suite("io", other).and(CONFIG, "default_suites = ['default']");
    let actions = Actions::with(files).await;
    let pr = actions.open("will", false, slower()).await;
    let push = actions.play().await;
    let full = actions.comment(pr);
    has(&full, "Render");

    actions.github.label(pr, "will", "bench:io").await;
    let label = actions.play().await;
    assert!(push.job.group.is_some());
    assert_eq!((&label.job.group, &actions.following(&label).await[0].group), (&None, &None));
    for _ in 0..2 {
        actions.github.comment(pr, "will", "/bench filter=Parse").await;
        actions.play().await;
    }
    let [first, second, third] = &actions.comments(pr)[..] else { panic!("not three comments") };
    assert_eq!(*first, full);
    has(second, "Disk");
    has(third, "1 regressed");
    lacks(third, "Render");
}

#[tokio::test]
async fn two_jobs_that_post_at_once_leave_one_comment_with_the_later_commits_report() {
    let actions = Actions::with(Edit::default()).await;
    let pr = actions.open("nina", true, slower()).await;
    let earlier = actions.measure().await;
    actions.github.push(pr, "nina", &faster()).await.unwrap();
    let later = actions.measure().await;

    // One job has found no comment, and its own is still on the way when the other job posts.
    let delay = Duration::from_secs(1);
    let is_held = |call: &Call| call.line.starts_with("POST") && call.status.is_none();
    for (slow, quick) in [(&earlier, &later), (&later, &earlier)] {
        actions.github.inject("POST */comments", Fault::Slow(delay), 1);
        let overtake = async {
            while !actions.github.calls().iter().any(is_held) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            actions.post(quick).await;
            actions.clock.advance(delay);
        };
        let (posted, ()) = tokio::join!(actions.post(slow), overtake);
        assert_eq!(posted.code, 0, "{}", posted.log);
        has(&actions.comment(pr), "1 improved");
        let kept = actions.github.bot_comments(pr).into_iter().find(|comment| !comment.deleted);
        actions.github.delete_comment(pr, kept.unwrap().id, "ada").await;
    }
}

#[tokio::test]
async fn a_failed_read_is_repeated_and_a_comment_that_may_have_been_made_is_not() {
    let actions = Actions::with(Edit::default()).await;
    let pr = actions.open("nina", true, slower()).await;
    let run = actions.measure().await;
    actions.github.inject("GET */pulls/*", Fault::Fail(502), 1);
    actions.github.inject("POST */comments", Fault::ApplyThenFail, 1);
    has(&actions.post(&run).await.log, "GitHub is unavailable: it answered 502 Bad Gateway");
    has(&actions.comment(pr), "1 regressed");
}

#[tokio::test]
async fn an_artifact_that_holds_no_result_is_named_as_the_trouble_and_posts_nothing() {
    let actions = Actions::with(Edit::default()).await;
    let pr = actions.open("nina", true, slower()).await;
    let run = actions.measure().await;
    fs::write(run.result(), "{").unwrap();
    for file in [run.result(), run.temp.path().join("summary.md")] {
        actions.upload(&run, &file).await;
        let posted = actions.post(&run).await;
        assert_eq!(posted.code, 2);
        has(&posted.log, "cannot read the result");
    }
    assert!(actions.comments(pr).is_empty());
}

#[tokio::test]
async fn a_strangers_request_fetches_nothing() {
    let actions = Actions::with(Edit::default()).await;
    let pr = actions.open("nina", true, slower()).await;
    actions.github.comment(pr, "rita", "/bench").await;
    has(&actions.measure().await.log, "only those with write access");
    assert!(actions.github.calls().iter().all(|call| !call.line.contains(".git/")));
}

#[tokio::test]
async fn a_merge_group_gets_the_check_and_answers_for_those_ahead_of_it() {
    let actions = gated().await;
    let slow = actions.open("nina", true, slower()).await;
    let harmless = actions.open("will", false, tweak("a")).await;
    actions.github.enqueue(harmless, "mara", None).await.unwrap();
    let run = actions.measure().await;
    assert_eq!((run.job.name.as_str(), run.code), ("measure", 0), "{}", run.log);

    let ahead = actions.github.enqueue(slow, "mara", None).await.unwrap();
    actions.github.enqueue(harmless, "mara", Some(&ahead)).await.unwrap();
    let behind = actions.measure().await;
    assert_eq!(behind.code, 1, "{}", behind.log);
    has(&behind.summary(), "1 regressed");
    assert_ne!(behind.job.group, run.job.group);
    assert!(actions.following(&behind).await.is_empty() && actions.comments(harmless).is_empty());
}

#[tokio::test]
async fn the_workflows_of_the_first_release_of_the_action_still_work() {
    let mut workflows = workflows_in(&Path::new(SOURCE).join("fixtures/workflows"));
    workflows
        .values_mut()
        .for_each(|text| *text = text.replace("YOUR_COPY_OF/benchbot@main", USES));
    let actions = Actions::with_workflows(workflows, Edit::default()).await;
    let pr = actions.open("nina", true, slower()).await;
    actions.play().await;
    has(&actions.comment(pr), "1 regressed");
    actions.github.push(pr, "nina", &faster()).await.unwrap();
    actions.clock.advance(SETTLE);
    actions.github.comment(pr, "will", "/bench").await;
    actions.play().await;
    has(&actions.comment(pr), "1 improved");
}

#[tokio::test]
async fn on_enterprise_server_the_workflow_keeps_the_result_with_a_step_of_its_own() {
    let mut actions = Actions::with(Edit::default()).await;
    actions.is_enterprise_server = true;
    let pr = actions.open("nina", true, slower()).await;
    let run = actions.measure().await;
    assert_eq!(run.code, 0, "{}", run.log);
    has(&actions.post(&run).await.log, "uploaded no report");
    actions.upload(&run, &run.result()).await;
    actions.post(&run).await;
    has(&actions.comment(pr), "1 regressed");
}

#[tokio::test]
async fn private_lfs_files_and_submodules_with_ssh_addresses_reach_a_build_that_has_no_token() {
    let reads = "build = '! (env; git config --list; cat .git/config lib/.git/config) | grep -i -e ghs_ -e extraheader'\n\
        [[benchmark]]\nname = 'a'\nformat = 'go'\nrun = 'cat corpus.bin lib/table.bin lib/inner/result'";
    let mut actions = Actions::with(suite("default", reads)).await;
    let github = &actions.github;
    let module = |path: &str, url: &str| {
        Edit::file(".gitmodules", format!("[submodule \"{path}\"]\npath = {path}\nurl = {url}\n"))
    };
    let tip = async |repo| github.resolve(repo, "main").await.unwrap();
    let result = Edit::file("result", "BenchmarkInner 1 500 ns/op\n");
    let inner = github.create_repo("acme", "inner", &result).await.unwrap();
    let files = module("inner", "../inner.git").submodule("inner", &tip(inner).await);
    let table = github.add_lfs_file("BenchmarkTable 1 700 ns/op\n");
    let files = files.and(".gitattributes", "*.bin filter=lfs -text\n").and("table.bin", table);
    let library = github.create_repo("acme", "lib", &files).await.unwrap();
    let corpus = |ns| {
        Edit::file("corpus.bin", github.add_lfs_file(&format!("BenchmarkCorpus 1 {ns} ns/op\n")))
    };
    let files = module("lib", "git@127.0.0.1:acme/lib.git").submodule("lib", &tip(library).await);
    let files = files.and(".gitattributes", "*.bin filter=lfs -text\n").then(corpus(1000));
    github.commit_to(actions.repo, "main", &files).await.unwrap();
    github.make_private(actions.repo);

    let pr = actions.open("will", false, corpus(1200)).await;
    let expect_whole = |run: Run| {
        has(&run.summary(), "1 regressed");
        has(&run.summary(), "Inner");
        has(&run.summary(), "Table");
        lacks(&run.summary(), "fetched");
        lacks(&run.log, "Could not fetch");
    };
    expect_whole(actions.measure().await);

    // As with actions/checkout, another private repository needs a token that covers it.
    github.make_private(library);
    let reading = ["contents", "pull_requests"].map(|scope| (scope.to_owned(), Level::Read));
    actions.secret = github.workflow_token(None, Permissions(reading.into()));
    actions
        .edit_workflow("benchbot.yml", "fail-on-regression: false", "token: ${{ secrets.TOKEN }}")
        .await;
    actions.github.reopen(pr, "will").await;
    expect_whole(actions.measure().await);
}

#[tokio::test]
async fn sides_that_would_run_one_installed_copy_fail_and_the_comment_names_it() {
    let outside = TempDir::new().unwrap();
    let installed = outside.path().join("numbers").display().to_string();
    let installs = format!(
        "build = 'cp src/numbers {installed}'\n[[benchmark]]\nname = 'a'\nformat = 'go'\n\
         run = 'sed -E \"s|(.*) (.*)|Benchmark\\1 1 \\2 ns/op|\" {installed}'"
    );
    let actions = Actions::with(suite("default", &installs)).await;
    let pr = actions.open("will", false, slower()).await;
    assert_eq!(actions.play().await.code, 2);
    has(&actions.comment(pr), "numbers`, which a build or a benchmark wrote outside its checkout");
}

#[tokio::test]
async fn the_suite_is_the_base_branchs_and_sees_no_token() {
    let prints = "[[benchmark]]\nname = 'a'\nrun = '(env; git config --list) >&2; exit 1'";
    let actions = Actions::with(suite("default", prints)).await;
    let pr = actions
        .open("nina", true, suite("default", "[[benchmark]]\nname = 'mine'\nrun = 'true'"))
        .await;
    let run = actions.play().await;
    assert_eq!(run.code, 2);
    has(&actions.comment(pr), "failed to run");
    let result = fs::read_to_string(run.result()).unwrap();
    has(&result, "GITHUB_API_URL");
    lacks(&result, "ghs_");
}

#[tokio::test]
async fn only_the_repositorys_own_code_runs_beside_a_token_that_can_write() {
    let actions = Actions::with(Edit::default()).await;
    for workflow in ["benchbot.yml", "benchbot-request.yml"] {
        actions.edit_workflow(workflow, "pull-requests: read", "pull-requests: write").await;
    }
    let own = actions.open("will", false, slower()).await;
    actions.measure().await;
    has(&actions.comment(own), "1 regressed");

    // GitHub makes the token of a fork's push read-only, whatever the workflow says.
    let fork = actions.open("nina", true, parse_takes(1300)).await;
    let run = actions.measure().await;
    assert_eq!((run.code, actions.comments(fork).len()), (0, 0), "{}", run.log);
    has(&run.summary(), "1 regressed");

    actions.clock.advance(SETTLE);
    actions.github.comment(fork, "will", "/bench").await;
    let run = actions.measure().await;
    has(&actions.comment(fork), "must give this job `permissions`, and none of them `write`");
    lacks(&run.log, "Measuring");

    actions.edit_workflow("benchbot.yml", "  pull_request:", "  pull_request_target:").await;
    let event = json!({"action": "opened", "repository": {"full_name": "acme/widget"}});
    let job = actions.jobs_for("pull_request_target", &event).await.remove(0);
    has(&actions.run(job).await.log, "beside secrets");
}

#[tokio::test]
async fn a_comment_starts_no_forks_code_beside_a_token_from_elsewhere() {
    let mut actions = Actions::with(Edit::default()).await;
    let writing = ["contents", "pull_requests"].map(|scope| (scope.to_owned(), Level::Write));
    actions.secret = actions.github.workflow_token(None, Permissions(writing.into()));
    let with_token = format!("{USES}\n        with:\n          token: ${{{{ secrets.TOKEN }}}}");
    actions.edit_workflow("benchbot-request.yml", USES, &with_token).await;
    let pr = actions.open("nina", true, slower()).await;
    actions.clock.advance(SETTLE);
    actions.github.comment(pr, "will", "/bench").await;
    assert_eq!(actions.measure().await.code, 2);
    has(&actions.comment(pr), "other than the workflow's own");
}

#[tokio::test]
async fn a_comment_or_label_needs_the_right_to_ask_and_covers_one_commit() {
    let actions = Actions::with(Edit::file(CONFIG, "[policy]\nallow = ['rita']")).await;
    let pr = actions.open("nina", true, slower()).await;
    actions.clock.advance(SETTLE);
    for stranger in ["nina", "rita"] {
        actions.github.comment(pr, stranger, "/bench").await;
        has(&actions.play().await.log, "only those with write access");
    }
    actions.github.label(pr, "tina", "bench").await;
    actions.play().await;
    assert!(actions.github.bot_comments(pr).is_empty());
    actions.github.comment(pr, "will", "/bench").await;
    actions.play().await;
    has(&actions.comment(pr), "1 regressed");

    let head = actions.github.push(pr, "nina", &faster()).await.unwrap();
    for words in ["/bench", &format!("/bench approve {}", head.short())] {
        actions.github.comment(pr, "will", words).await;
        actions.play().await;
        has(&actions.comment(pr), format!("/bench approve {head}"));
        has(&actions.comment(pr), "1 regressed");
    }
    actions.github.comment(pr, "will", &format!("/bench approve {head}")).await;
    actions.play().await;
    has(&actions.comment(pr), "1 improved");
    lacks(&actions.comment(pr), "Nothing ran");

    actions.github.label(pr, "will", "bench:typo").await;
    assert_eq!(actions.play().await.code, 2);
    has(&actions.comments(pr)[1], "`typo`");
}

#[tokio::test]
async fn a_result_that_a_fork_has_written_stays_text_on_its_own_pull_request() {
    let actions = Actions::with(Edit::default()).await;
    let other = actions.open("will", false, slower()).await;
    let pr = actions.open("nina", true, slower()).await;
    let run = actions.measure().await;
    let markup = "@mara [a](https://example.org) <img src=x>";
    tamper(&actions, &run, |result| {
        (result["problem"], result["subject"]) = (json!(markup), json!(format!("--> {markup}")));
        let run = &mut result["runs"][0];
        for key in ["suite", "repeat", "source_url", "filter"] {
            run[key] = json!(markup);
        }
        (run["notes"], run["rows"][0]["unit"], run["rows"][0]["metric"]) =
            (json!([markup]), json!(markup), json!(markup));
    })
    .await;
    actions.post(&run).await;
    assert_eq!(mentions(&actions.comment(pr)), Vec::<String>::new());

    tamper(&actions, &run, |result| result["pull"] = json!(other.number)).await;
    has(&actions.post(&run).await.log, "another pull request");
    assert!(actions.github.bot_comments(other).is_empty());
}
