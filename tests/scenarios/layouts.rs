//! Relinked programs that run one benchmark at a time, as a gate, a schedule and a bisection meet them.

use benchbot::internals::fake_github::Edit;

use crate::sample::suite;
use crate::world::{World, has};

pub const SUITE: &str = r#"
build = 'cc app.c -o app && cp app built'
[measure]
max_rounds = 20
[matrix]
size = [1]
[[benchmark]]
name = 'app'
list = 'printf "Parse\nRender\n"'
run = './app'
format = 'go'
"#;

/// `Parse` takes `cost`, and `penalty` more only as the build linked it.
pub fn program(cost: u32, penalty: u32) -> Edit {
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/stat.h>
        int main(void) {
            struct stat self, built;
            stat("/proc/self/exe", &self);
            stat("built", &built);
            char *name = getenv("BENCHBOT_BENCHMARK");
            printf("Benchmark%s 1 %d ns/op\n", name, *name == 'P' ? COST + PENALTY * (self.st_size == built.st_size) : 7);
        }"#;
    Edit::file("app.c", format!("#define COST {cost}\n#define PENALTY {penalty}{source}"))
}

#[tokio::test]
async fn a_difference_of_layout_passes_the_gate_and_a_bisection_finds_the_real_step_after_it() {
    let config = format!("[policy]\ngate = true\n{}", crate::schedules::on("push"));
    let mut world = World::with()
        .files(suite("default", SUITE).then(program(100, 0)))
        .config(&config)
        .start()
        .await;
    let pr = world.ask("will", program(100, 10)).await;
    assert_eq!(world.check(pr).state(), "success");
    assert_eq!(world.run_file(pr).await["rows"][0]["relinked"], true);

    world.commit_to("main", program(100, 1)).await;
    world.github.hold_webhooks();
    world.commit_to("main", program(100, 10)).await;
    let culprit = world.commit_to("main", program(130, 0)).await;
    world.commit_to("main", program(130, 1)).await;
    crate::bisection::hear_of_the_last(&world).await;
    let [issue] = &world.github.issues(world.repo)[..] else { panic!("not one issue") };
    has(&issue.title, format!("`Parse/size=1` at {}", culprit.short()));
    world.finish().await;
}
