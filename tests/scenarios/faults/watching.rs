//! The log, `/healthz` and `/metrics`.

use base64::prelude::{BASE64_STANDARD, Engine};
use benchbot::internals::config::Operator;
use serde_json::Value;

use super::MINUTE;
use crate::github::Fault;
use crate::sample::{slower, tweak};
use crate::world::{World, has, lacks};

#[tokio::test]
async fn the_log_is_json_that_leads_from_a_delivery_to_its_job_and_holds_no_secret() {
    let mut world = World::with().real_binary().private().start().await;
    for call in ["*/access_tokens", "*/info/refs", "POST */check-runs"] {
        world.github.inject(call, Fault::Fail(500), 1);
    }
    let pr = world.open("will", slower()).await;
    let request = world.unsent(pr, "/bench").await;
    world.github.deliver(&request).await;
    world.until_ended(&[pr]).await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.stop_bot().await;

    let log = world.server_log();
    let lines: Vec<Value> =
        log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    let made = lines.iter().find(|line| line["job"] == 1).unwrap();
    has(&made.to_string(), &request.guid);
    assert!(lines.iter().any(|line| line["job"] == 1 && line["state"] == "succeeded"));
    has(&log, "will try again");

    let key = std::fs::read_to_string(world.dir.path().join("app.pem")).unwrap();
    // The last three start the stand-in's tokens, a visitor's, and any JWT.
    for secret in
        [&world.github.webhook_secret(), key.lines().nth(2).unwrap(), "ghs_", "ghp_", "eyJ"]
    {
        lacks(&log, secret);
    }
    lacks(&log, BASE64_STANDARD.encode("x-access-token:"));
}

#[tokio::test]
async fn metrics_show_the_queue_the_outcomes_and_the_rigs_and_name_nobody() {
    let mut world = World::with().private().start().await;
    assert_eq!(world.get("/healthz").await.status(), 200);
    world.held_job().await;
    let queued = world.open("will", tweak("queued")).await;
    world.comment(queued, "will", "/bench").await;
    world.advance(2 * MINUTE).await;
    for (name, value) in [
        ("queue_depth", 1.0),
        ("queue_age_seconds", 120.0),
        (r#"jobs_open{state="running"}"#, 1.0),
        (r#"rig_live{rig="default"}"#, 1.0),
        (r#"rig_spent_today{rig="default"}"#, 0.0),
        (r#"deliveries_total{outcome="stored"}"#, 4.0),
    ] {
        assert_eq!(world.metric(name).await, Some(value), "{name}");
    }
    let text = world.get("/metrics").await.text().await.unwrap();
    for name in ["acme", "widget", "will"] {
        lacks(&text, name);
    }

    world.comment(queued, "will", "/bench cancel").await;
    world.github.inject("POST */comments", Fault::PrimaryLimit(MINUTE), 1);
    world.release_rig().await;
    for (name, value) in [
        ("queue_depth", 0.0),
        ("github_quota_remaining", 0.0),
        (r#"jobs_finished_total{state="succeeded"}"#, 1.0),
        (r#"jobs_finished_total{state="cancelled"}"#, 1.0),
    ] {
        assert_eq!(world.metric(name).await, Some(value), "{name}");
    }
    world.advance(MINUTE).await;
    world.finish().await;
}

#[tokio::test]
async fn the_manuals_example_loads_and_it_lists_every_metric() {
    let manual = include_str!("../../../docs/operating.md");
    let mut world = World::new().await;
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next();
    let file = world.dir.path().join("example.toml");
    std::fs::write(&file, example.unwrap()).unwrap();
    Operator::load(&file).unwrap();

    world.ask("will", slower()).await;
    let metrics = world.get("/metrics").await.text().await.unwrap();
    let names: Vec<_> =
        metrics.lines().filter_map(|line| line.strip_prefix("# TYPE benchbot_")).collect();
    assert!(!names.is_empty());
    for name in names {
        has(manual, format!("`{}", name.split(' ').next().unwrap()));
    }
    world.finish().await;
}
