//! Signing in with GitHub, as a browser does it.

use std::time::Duration;

use benchbot::internals::fake_github::Role;
use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};

use crate::sample::slower;
use crate::world::{World, cookies_of, has};

async fn can_see_job(world: &World, cookie: &str) -> bool {
    let request = world.http().get(world.url("/api/v1/jobs/1")).header(COOKIE, cookie);
    request.send().await.unwrap().status().is_success()
}

#[tokio::test]
async fn a_session_shows_a_private_repository_for_as_long_as_github_would() {
    let mut world = World::with().private().start().await;
    world.github.team(world.repo, "readers", Role::Read, &["reed"], &[]);
    world.ask("will", slower()).await;
    let (reed, ada) = (world.browser_cookie("reed").await, world.browser_cookie("ada").await);
    assert!(can_see_job(&world, &reed).await);
    assert!(!can_see_job(&world, &world.browser_cookie("sam").await).await);

    world.github.team(world.repo, "readers", Role::Read, &[], &[]);
    world.advance(Duration::from_mins(1)).await;
    assert!(!can_see_job(&world, &reed).await);
    assert!(can_see_job(&world, &ada).await);
    world.advance(Duration::from_hours(8)).await;
    assert!(!can_see_job(&world, &ada).await);
    world.finish().await;
}

#[tokio::test]
async fn githubs_answer_counts_once_and_only_in_the_browser_that_asked() {
    let world = World::new().await;
    let (callback, cookie) = world.begin_sign_in("ada", "/jobs/7").await;
    let (_, another_browsers) = world.begin_sign_in("ada", "/").await;
    let finish = async |cookie: &str| {
        world.http().get(&callback).header(COOKIE, cookie).send().await.unwrap()
    };
    for wrong in ["", &another_browsers] {
        assert_eq!(finish(wrong).await.status(), 403);
    }
    let signed_in = finish(&cookie).await;
    assert_eq!(signed_in.headers()[LOCATION], "/jobs/7");
    has(&cookies_of(&signed_in), "__Host-benchbot-session=");
    for line in signed_in.headers().get_all(SET_COOKIE) {
        has(line.to_str().unwrap(), "HttpOnly; SameSite=Lax; Secure");
    }
    assert_eq!(finish(&cookie).await.status(), 403);
    world.finish().await;
}

#[tokio::test]
async fn only_our_own_pages_can_act_or_sign_out_with_the_cookie() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    let cookie = world.browser_cookie("nico").await;
    let post = async |path: &str, (name, value): (&str, &str)| {
        let request = world.http().post(world.url(path)).header(COOKIE, &cookie);
        request.header(name, value).send().await.unwrap().status()
    };
    for foreign in [
        ("origin", "https://other.example.org"),
        ("origin", "null"),
        ("sec-fetch-site", "same-site"),
        ("accept", "*/*"),
    ] {
        assert_eq!(post("/api/v1/jobs/1/cancel", foreign).await, 401);
        post("/logout", foreign).await;
    }
    assert_eq!(world.states(pr).await, ["awaiting_approval"]);

    let ours = ("origin", "https://bench.example.org");
    assert_eq!(post("/api/v1/jobs/1/cancel", ours).await, 200);
    post("/logout", ("sec-fetch-site", "same-origin")).await;
    assert_eq!(post("/api/v1/jobs/1/cancel", ours).await, 401);
    world.finish().await;
}
