//! The server's door: signatures, repeats, restarts and tokens.

use std::time::Duration;

use benchbot::internals::fake_github::webhooks::{Webhook, sign};
use benchbot::internals::fake_github::{Edit, NewPr, Pr};
use serde_json::{Value, json};

use crate::github::Fault;
use crate::sample::{slower, tweak};
use crate::world::{World, add_repo};

async fn unsent_request(world: &mut World) -> (Pr, Webhook) {
    let pr = world.open("will", slower()).await;
    world.github.hold_webhooks();
    world.comment(pr, "will", "/bench").await;
    (pr, world.github.take_webhooks().remove(0))
}

async fn post(world: &World, signature: Option<String>, body: &str) -> u16 {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut request = client.post(world.url("/webhook")).body(body.to_owned());
    request = request.header("x-github-event", "issue_comment").header("x-github-delivery", "one");
    if let Some(signature) = signature {
        request = request.header("x-hub-signature-256", signature);
    }
    let status = request.send().await.unwrap().status().as_u16();
    world.settle().await;
    status
}

#[tokio::test]
async fn only_a_signature_over_the_very_bytes_is_accepted() {
    let mut world = World::new().await;
    let (pr, webhook) = unsent_request(&mut world).await;
    let (secret, body) = (world.github.webhook_secret(), format!("{:#}\n", webhook.payload));
    let right = sign(&secret, body.as_bytes());
    for wrong in [
        None,
        Some("sha256=".into()),
        Some(right[..right.len() - 2].into()),
        Some(sign("another secret", body.as_bytes())),
        Some(sign(&secret, webhook.payload.to_string().as_bytes())),
    ] {
        assert_eq!(post(&world, wrong, &body).await, 401);
    }
    assert!(world.jobs(pr).await.is_empty());

    assert_eq!(post(&world, Some(right), &body).await, 202);
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_repeated_delivery_does_nothing_twice_even_after_a_restart() {
    let mut world = World::new().await;
    let (pr, webhook) = unsent_request(&mut world).await;
    for _ in 0..2 {
        assert_eq!(world.github.deliver(&webhook).await, 202);
        world.github.deliver(&webhook).await;
        world.settle().await;
        world.restart().await;
    }
    assert_eq!(world.states(pr).await, ["succeeded"]);
    assert_eq!((world.results(pr).len(), world.github.checks().len()), (1, 1));
    world.finish().await;
}

#[tokio::test]
async fn an_acknowledged_request_outlives_a_stop_before_it_was_handled() {
    let mut world = World::new().await;
    let (pr, webhook) = unsent_request(&mut world).await;
    world.github.inject("*", Fault::Fail(503), usize::MAX);
    assert_eq!(world.github.deliver(&webhook).await, 202);
    world.stop_bot().await;
    world.github.heal();
    world.start_bot().await;
    world.advance(Duration::from_mins(5)).await;
    assert_eq!(world.results(pr).len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn events_that_are_no_business_of_the_bot_are_acknowledged_and_start_nothing() {
    let mut world = World::new().await;
    let (pr, request) = unsent_request(&mut world).await;
    let altered = |pointer: &str, value: Value| {
        let mut payload = request.payload.clone();
        *payload.pointer_mut(pointer).unwrap() = value;
        ("issue_comment", payload)
    };
    let on_an_issue = altered("/issue/pull_request", Value::Null);
    let events = [
        ("ping", json!({"zen": "Keep it simple.", "hook_id": 1})),
        ("watch", request.payload.clone()),
        altered("/action", json!("pinned")),
        altered("/comment/user", Value::Null),
        on_an_issue,
    ];
    for (n, (event, payload)) in events.into_iter().enumerate() {
        let status = world.github.deliver(&Webhook { guid: n.to_string(), event, payload }).await;
        assert!((200..300).contains(&status), "event {n} got {status}");
    }
    world.settle().await;
    assert!(world.github.bot_comments(pr).is_empty());
    world.finish().await;
}

#[tokio::test]
async fn an_installation_on_an_account_that_the_operator_did_not_list_is_ignored() {
    let mut world = World::new().await;
    world.settle().await;
    let our_tokens = world.github.tokens();
    world.github.install("freeloaders").await;
    let repo = add_repo(&world.github, "freeloaders", "miner", Edit::default()).await;
    let pr = world.open_in(repo, NewPr::by("ada", slower())).await;
    world.comment(pr, "ada", "/bench").await;
    assert!(world.github.bot_comments(pr).is_empty());
    assert_eq!(world.github.tokens().len(), our_tokens.len());
    world.finish().await;
}

#[tokio::test]
async fn a_job_that_outlasts_its_token_still_posts_its_result() {
    let mut world = World::with().private().start().await;
    world.hold_rig();
    let first = world.ask("will", slower()).await;
    world.until_states(first, &["running"]).await;
    let queued = world.ask("mara", tweak("later")).await;
    world.advance(Duration::from_mins(61)).await;
    world.release_rig().await;
    assert_eq!(world.results(first).len(), 1);
    assert_eq!(world.states(queued).await, ["succeeded"]);
    world.finish().await;
}

#[tokio::test]
async fn a_job_on_the_rig_at_a_restart_runs_again_and_has_one_result() {
    let mut world = World::new().await;
    world.hold_rig();
    let pr = world.ask("will", slower()).await;
    world.until_states(pr, &["running"]).await;
    world.restart().await;
    world.release_rig().await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    assert_eq!((world.results(pr).len(), world.github.checks().len()), (1, 1));
    world.finish().await;
}
