//! Causes as a pull request, a bisection and the job's page show them.

use benchbot::internals::fake_github::{Edit, Pr};

use crate::sample::suite;
use crate::world::{Builder, World, has, lacks};

const SUITE: &str = "build = 'cc -O2 -s src/*.c -o app'\n[measure]\nmax_rounds = 12\n\
                     [[benchmark]]\nname = 'app'\nrun = './app'\nformat = 'go'";

/// It reports its amount of work as its time. One function has a name that is markup.
pub fn program(load: u32) -> Edit {
    let source = r#"#include <stdio.h>
__attribute__((noinline)) void steady(void) __asm__("\"<img/src=x>`|[a](b)\"");
void steady(void) {
    for (volatile int i = 0; i < 9000000; i++);
}
static void guilty(void) {
    for (volatile int i = 0; i < LOAD * 9000000; i++);
}
int main(void) {
    steady();
    guilty();
    printf("BenchmarkWork 1 %d ns/op\n", 100 + LOAD * 100);
}
"#;
    Edit::file("src/my app.c", source.replace("LOAD", &load.to_string()))
}

pub fn project() -> Builder {
    World::with().files(suite("default", SUITE).then(program(1)))
}

#[tokio::test]
async fn the_comment_names_the_function_and_links_to_its_line() {
    let mut world = project().start().await;
    let pr = world.ask("will", program(5)).await;
    let (result, head) = (world.result(pr), world.github.head(pr));
    has(&result, "**Why** `Work` time regressed");
    has(&result, "`guilty` (touched)");
    has(&result, format!("/acme/widget/blob/{head}/src/my%20app.c#L7)"));
    assert_eq!(world.run_file(pr).await["rows"][0]["causes"][0]["file"], "src/my app.c");
    assert_eq!(world.get("/api/v1/jobs/1/artifacts/base.speedscope.json").await.status(), 200);
    world.finish().await;
}

/// A job that has its verdict, and whose profile waits for the rig to be released.
async fn held_while_profiling() -> (World, Pr) {
    let wait = r#"while [ -e "$SIGNALS/hold" ] && grep -qs '"Profil[e]"' /proc/[0-9]*/cmdline; do sleep 0.05; done; ./app"#;
    let files = suite("default", &SUITE.replace("'./app'", "'sh wait.sh'")).and("wait.sh", wait);
    let mut world = World::with().files(files.then(program(1))).start().await;
    world.hold_rig();
    let pr = world.ask("will", program(5)).await;
    world.until("the verdict is posted", async |world| !world.results(pr).is_empty()).await;
    (world, pr)
}

#[tokio::test]
async fn the_verdict_is_posted_before_the_profile_and_the_causes_are_added_to_it() {
    let (world, pr) = held_while_profiling().await;
    has(&world.result(pr), "regressed");
    lacks(&world.result(pr), "**Why**");
    has(&world.status(pr), "**Profiling**");
    has(&world.get("/jobs/1").await.text().await.unwrap(), "1 regressed");
    assert!(world.check(pr).is_open());
    world.release_rig().await;
    assert_eq!((world.results(pr).len(), world.statuses(pr).len()), (1, 0));
    has(&world.result(pr), "`guilty` (touched)");
    world.finish().await;
}

#[tokio::test]
async fn a_job_that_is_cancelled_during_its_profile_leaves_no_result() {
    let (world, pr) = held_while_profiling().await;
    world.comment(pr, "will", "/bench cancel").await;
    world.release_rig().await;
    has(&world.status(pr), "**Cancelled**");
    assert_eq!(world.results(pr), [""; 0]);
    world.finish().await;
}

#[tokio::test]
async fn a_bisections_finding_carries_its_causes() {
    let world = project().config(&crate::schedules::on("push")).start().await;
    world.commit_to("main", Edit::file("src/other.c", "char other;")).await;
    world.github.hold_webhooks();
    world.commit_to("main", program(1).and("src/other.c", "int other;")).await;
    let culprit = world.commit_to("main", program(5)).await;
    world.commit_to("main", program(5).and("src/other.c", "long other;")).await;
    crate::bisection::hear_of_the_last(&world).await;
    let [issue] = &world.github.issues(world.repo)[..] else { panic!("not one issue") };
    has(&issue.body, "`guilty` (touched)");
    has(&issue.body, format!("/blob/{culprit}/src/"));
    lacks(&issue.body, "<img");
    let overview = world.get("/repos/acme/widget?find=guilty").await.text().await.unwrap();
    has(&overview, " in </span><code>guilty</code>");
    has(&overview, culprit.short());
    world.finish().await;
}
