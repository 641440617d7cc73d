//! Jobs on an EC2 rig, through the real server, SDK and sshd.

use std::time::Duration;

use crate::cloud::{Cloud, Fault};
use crate::layouts;
use crate::sample::{SUITE, slower, suite, tweak};
use crate::world::{Builder, World, has};

fn world_on(cloud: &Cloud, rig_keys: &str, suite_keys: &str) -> Builder {
    let operator = format!(
        "[rigs.cloud]\n{}{rig_keys}\n[repos.\"acme/widget\"]\nrigs = ['cloud']\n",
        cloud.rig()
    );
    let on_cloud = suite("default", &format!("rig = 'cloud'\n{suite_keys}\n{SUITE}"));
    World::with().operator(&operator).files(on_cloud)
}

#[tokio::test]
async fn a_server_killed_at_any_step_of_an_instances_life_leaves_nothing_after_its_restart() {
    let cloud = Cloud::start().await;
    let signal = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::set_permissions(&signal, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let hold = signal.path().join("hold");
    let rig = format!("max_instances = 10\ncache_size = '0 B'\nmounts = [{:?}]", signal.path());
    let build =
        format!("build = 'while [ -e {} ]; do echo holding; sleep 0.1; done'", hold.display());
    let mut world = world_on(&cloud, &rig, &build).real_binary().start().await;
    // The call that is never answered, and whether it has had its effect. None is during the build.
    let steps = [
        Some(("DescribeImages", false)),
        Some(("CreateSecurityGroup", true)),
        Some(("AuthorizeSecurityGroupIngress", true)),
        Some(("RunInstances", false)),
        Some(("RunInstances", true)),
        Some(("GetConsoleOutput", false)),
        None,
        Some(("TerminateInstances", false)),
        Some(("TerminateInstances", true)),
        Some(("DeleteSecurityGroup", false)),
    ];
    for (number, step) in steps.into_iter().enumerate() {
        match step {
            Some((action, applied)) => cloud.records().faults.push((action, Fault::Hang(applied))),
            None => std::fs::write(&hold, "").unwrap(),
        }
        let pr = world.ask("will", tweak(&format!("step{number}"))).await;
        let reached = async |world: &World| match step {
            Some(_) => std::mem::take(&mut cloud.records().hanging),
            None => world.states(pr).await == ["building"],
        };
        world.until(&format!("the job reaches {step:?}"), reached).await;
        world.kill_bot().await;
        // With the server gone, the agent on the instance cleans up by itself.
        let clean = async |_: &World| cloud.sshd().job_folders() == 0;
        world.until("the instance's agent ends", clean).await;
        std::fs::remove_file(&hold).ok();

        world.start_bot().await;
        world.until_states(pr, &["succeeded"]).await;
        let done = async |world: &World| {
            cloud.remains().await.is_empty()
                && !world.check(pr).is_open()
                && !world.results(pr).is_empty()
        };
        world.until(&format!("nothing is left of {step:?}"), done).await;
        assert_eq!(world.results(pr).len(), 1, "{step:?}");
    }
    world.finish().await;
}

#[tokio::test]
async fn twenty_queued_jobs_on_a_cap_of_five_never_have_more_alive() {
    let cloud = Cloud::start().await;
    let mut world = world_on(&cloud, "max_instances = 5", "").real_binary().start().await;
    cloud.records().booting = true;
    let mut pulls = Vec::new();
    for number in 0..20 {
        pulls.push(world.ask("will", tweak(&format!("job{number}"))).await);
    }
    let full = async |world: &World| {
        cloud.records().most_alive >= 5 && world.states(pulls[19]).await == ["queued"]
    };
    world.until("five instances are booting and the rest wait", full).await;
    cloud.records().booting = false;
    for pr in pulls {
        world.until_states(pr, &["succeeded"]).await;
        world.until("its check is closed", async |world| !world.check(pr).is_open()).await;
    }
    assert_eq!(cloud.records().most_alive, 5);
    assert_eq!(cloud.calls("RunInstances").len(), 20);
    assert_eq!(cloud.remains().await, [""; 0]);
    world.finish().await;
}

#[tokio::test]
async fn a_job_waits_out_a_quota_and_its_result_shows_the_cost_although_teardown_fails() {
    let cloud = Cloud::start().await;
    let mut world = world_on(&cloud, "price_per_hour = 30.0", "").start().await;
    cloud.records().faults.push(("RunInstances", Fault::Error(400, "VcpuLimitExceeded")));
    cloud.records().faults.push(("RunInstances", Fault::LoseReply));
    cloud
        .records()
        .faults
        .extend([("TerminateInstances", Fault::Error(403, "UnauthorizedOperation")); 100]);
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.states(pr).await, ["queued"]);
    has(&world.status(pr), "quota");

    world.advance(Duration::from_secs(30)).await;
    has(&world.result(pr), "0.50");
    let metrics = world.get("/metrics").await.text().await.unwrap();
    has(&metrics, "failed_teardowns{rig=\"cloud\"} 1");

    cloud.records().faults.clear();
    world.advance(Duration::from_mins(1)).await;
    world.until("the instance has ended", async |_| cloud.remains().await.is_empty()).await;
    world.finish().await;
}

#[tokio::test]
async fn a_rig_that_keeps_failing_gets_three_instances_and_is_not_blamed_on_the_pull_request() {
    let cloud = Cloud::start().await;
    cloud.records().boot_fails = true;
    let mut world = world_on(&cloud, "max_instances = 3", "").start().await;
    let pr = world.ask("will", slower()).await;
    world.until_states(pr, &["failed"]).await;
    assert_eq!(cloud.calls("RunInstances").len(), 3);
    has(&world.result(pr), "rig");
    world.until("they have all ended", async |_| cloud.remains().await.is_empty()).await;
    world.finish().await;
}

#[tokio::test]
async fn programs_are_relinked_and_run_one_benchmark_at_a_time_on_an_instance() {
    let cloud = Cloud::start().await;
    let native = suite("default", &format!("rig = 'cloud'{}", layouts::SUITE))
        .then(layouts::program(100, 0));
    let mut world = world_on(&cloud, "", "").files(native).real_binary().start().await;
    let pr = world.open("will", layouts::program(130, 10)).await;
    world.comment(pr, "will", "/bench").await;
    world.until_states(pr, &["succeeded"]).await;
    let row = &world.run_file(pr).await["rows"][0];
    assert_eq!((&row["relinked"], &row["head"]["median"]), (&true.into(), &130.0.into()));
    world.stop_bot().await;
}
