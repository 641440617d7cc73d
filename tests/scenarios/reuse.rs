//! Suites that build on other repositories.

use benchbot::internals::fake_github::{Edit, RepoId};
use benchbot::internals::model::Sha;

use crate::sample::{slower, suite, tweak};
use crate::world::{World, add_repo, has, lacks};

const SHARED: &str = r#"
rig = "theirs"
timeout = "100h"

[measure]
warmup = 0
max_rounds = 16

[[benchmark]]
name = "micro"
run = "sh bench.sh"
format = "go"

[[benchmark]]
name = "replaced"
run = "false"
"#;

const OWN: &str =
    "[[benchmark]]\nname = 'replaced'\nrun = 'echo BenchmarkOwn 1 5 ns/op'\nformat = 'go'";

async fn shared_suites(world: &World) -> (RepoId, Sha) {
    let repo = add_repo(&world.github, "acme", "suites", suite("shared", SHARED)).await;
    (repo, world.github.resolve(repo, "main").await.unwrap())
}

fn extending(commit: &Sha) -> Edit {
    suite(
        "default",
        &format!(
            "extends = {{ repo = 'acme/suites', commit = '{commit}', suite = 'shared' }}\n{OWN}"
        ),
    )
}

#[tokio::test]
async fn a_suite_extends_one_at_a_pinned_commit_but_keeps_its_own_rig() {
    let mut world = World::new().await;
    let (repo, pinned) = shared_suites(&world).await;
    world.github.commit_to(repo, "main", &suite("shared", "broken since")).await.unwrap();
    world.commit_to("main", extending(&pinned)).await;
    let pr = world.ask("will", slower()).await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    has(&world.result(pr), "`Parse`");
    has(&world.result(pr), "`Own`");
    world.finish().await;
}

#[tokio::test]
async fn a_commit_that_is_only_in_a_fork_of_the_other_repository_is_refused() {
    let mut world = World::new().await;
    let (repo, tip) = shared_suites(&world).await;
    let forks = world.github.commit(repo, &tip, &tweak("a")).await.unwrap();
    world.commit_to("main", extending(&forks)).await;
    let pr = world.ask("will", slower()).await;
    has(&world.result(pr), "no branch or tag of acme/suites");
    world.finish().await;
}

#[tokio::test]
async fn another_private_repository_takes_the_operators_grant() {
    for (operator, state) in
        [("", "failed"), ("[repos.'acme/widget']\nmay_read = ['Acme/Suites']", "succeeded")]
    {
        let mut world = World::with().operator(operator).start().await;
        let (repo, pinned) = shared_suites(&world).await;
        world.github.make_private(repo);
        // The bot now has a mirror of it, which must make no difference.
        world.restart().await;
        world.commit_to("main", extending(&pinned)).await;
        let pr = world.ask("will", slower()).await;
        assert_eq!(world.states(pr).await, [state]);
        if state == "failed" {
            has(&world.result(pr), "may_read");
            lacks(&world.result(pr), "Parse");
        }
        world.finish().await;
    }
}

#[tokio::test]
async fn a_second_repository_is_checked_out_beside_the_first() {
    let mut world = World::new().await;
    let (_, pinned) = shared_suites(&world).await;
    let text = format!(
        "[[checkout]]\nrepo = 'acme/suites'\ncommit = '{pinned}'\npath = 'other'\n\
         [[benchmark]]\nname = 'a'\nformat = 'go'\nrun = 'cd ../other && sh bench.sh'"
    );
    world.commit_to("main", suite("default", &text)).await;
    let pr = world.ask("will", slower()).await;
    assert_eq!(world.run_file(pr).await["verdict"], "unchanged");
    world.finish().await;
}
