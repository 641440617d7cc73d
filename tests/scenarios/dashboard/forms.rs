//! Forms that are sent twice or too late, and sign-ins that fail.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::{REPO, until_shown};
use crate::browser::{Browser, TAB};
use crate::sample::{slower, tweak};
use crate::world::{World, has, lacks};

/// Follows the page's link to sign in. GitHub's half would lead to the public address, so it is done here.
async fn sign_in_by(world: &World, browser: &Browser, words: &str, login: &str) {
    browser.tab_to(words).await;
    let link = browser.eval("document.activeElement.getAttribute('href')").await;
    let next = link.as_str().unwrap().strip_prefix("/login?next=").unwrap();
    let (callback, cookie) = world.begin_sign_in(login, next).await;
    browser.set_cookie(&cookie).await;
    browser.open(&callback).await;
}

#[tokio::test]
async fn the_second_click_on_a_button_ends_where_the_first_does() {
    let (mut world, browser) = (World::new().await, Browser::start().await);
    world.ask("nico", slower()).await;
    world.commit_to("main", tweak("a")).await;
    browser.open(&world.url("/jobs/1")).await;
    sign_in_by(&world, &browser, "Sign in with GitHub", "ada").await;
    // The first click's request arrives, but the browser drops its answer for the second's.
    browser.disable_scripts().await;
    browser.open(&world.url("/jobs/1")).await;
    browser.eval("fetch(document.querySelector('main form').action, {method: 'POST'})").await;
    browser.follow("Cancel this job").await;
    assert_eq!(browser.url().await, world.url("/jobs/1"));
    has(&browser.text().await, "cancelled by");

    world.hold_rig();
    let cookie = world.browser_cookie("ada").await;
    for (form, leads_to) in [(REPO, "/jobs/2"), ("/jobs/2/cancel", "/jobs/2"), ("/logout", "/")] {
        let click = async || {
            let request = world.http().post(world.url(form)).header("cookie", &cookie);
            let request = request.header("content-type", "application/x-www-form-urlencoded");
            let answer = request.header("sec-fetch-site", "same-origin").body("head=main").send();
            answer.await.unwrap().headers().get("location").cloned()
        };
        let ends = futures::future::join_all([click(), click(), click()]).await;
        assert_eq!(BTreeSet::from_iter(ends), [leads_to.parse().ok()].into(), "{form}");
    }
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn a_form_that_is_sent_after_the_session_has_ended_is_still_filled_in_after_signing_in() {
    let (mut world, browser) = (World::with().private().start().await, Browser::start().await);
    world.ask("will", slower()).await;
    world.branch("a&b#c").await;
    world.commit_to("a&b#c", tweak("a")).await;
    browser.open(&world.url(REPO)).await;
    sign_in_by(&world, &browser, "Sign in with GitHub", "will").await;
    browser.tab_to("Head").await;
    browser.press(&format!("a&b#c{TAB}main{TAB}default")).await;
    world.advance(Duration::from_hours(8)).await;
    browser.enter().await;
    let typed = "[...document.querySelectorAll('main input')].map(field => field.value)";
    has(&browser.text().await, "No run was started, because you are not signed in.");
    assert_eq!(browser.eval(typed).await, json!(["a&b#c", "main", "default"]));
    browser.inspect("run-form-signed-out").await;

    sign_in_by(&world, &browser, "Sign in and come back", "will").await;
    assert_eq!(browser.eval(typed).await, json!(["a&b#c", "main", "default"]));
    assert_eq!(world.get("/api/v1/jobs/2").await.status(), 404, "a link starts nothing");
    world.hold_rig();
    browser.follow("Run").await;
    assert_eq!(browser.url().await, world.url("/jobs/2"));

    // A page that keeps itself up to date does not blame the server.
    browser.forget_cookies().await;
    until_shown(&world, &browser, "Sign in with GitHub").await;
    lacks(&browser.text().await, "does not answer");
    sign_in_by(&world, &browser, "Sign in with GitHub", "will").await;
    browser.disable_scripts().await;
    browser.open(&world.url("/jobs/2")).await;
    browser.forget_cookies().await;
    browser.follow("Cancel this job").await;
    has(&browser.text().await, "The job was not cancelled, because you are not signed in.");
    sign_in_by(&world, &browser, "Sign in and come back", "will").await;
    browser.follow("Cancel this job").await;
    has(&browser.text().await, "cancelled by");

    // To a stranger, the form is the same as for a repository that does not exist.
    let form = async |name: &str| {
        let page = world.http().get(world.url(&format!("/repos/acme/{name}/run?head=x"))).send();
        page.await.unwrap().text().await.unwrap().replace(name, "NAME")
    };
    assert_eq!(form("widget").await, form("absent").await);
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn a_browser_gets_a_page_where_a_sign_in_or_a_download_fails() {
    let (mut world, browser) = (World::new().await, Browser::start().await);
    world.ask("will", slower()).await;
    browser.open(&world.url("/")).await;
    let (callback, cookie) = world.begin_sign_in("ada", "/jobs/1").await;
    let state = callback.split_once("state=").unwrap().1;
    browser.set_cookie(&cookie).await;
    for (path, words) in [
        ("/api/v1/jobs/9/log".to_owned(), "no such job"),
        ("/api/v1/jobs/1/artifacts/gone".to_owned(), "has expired"),
        ("/api/v1/export.csv?repo=acme/absent".to_owned(), "no such repository"),
        ("/logout".to_owned(), "no page at this address"),
        ("/login/callback?code=1&code=2".to_owned(), "mistyped"),
        ("/login/callback?code=1&state=old".to_owned(), "took too long"),
        (format!("/login/callback?error=<b>suspended&state={state}"), "refused with <b>suspended"),
        (format!("/login/callback?code=wrong&state={state}"), "GitHub did not confirm"),
    ] {
        browser.open(&world.url(&path)).await;
        has(&browser.texts("main").await.concat(), words);
    }
    browser.inspect("sign-in-failed").await;
    sign_in_by(&world, &browser, "Try again", "ada").await;
    assert_eq!(browser.url().await, world.url("/jobs/1"));
    // As the Back button would.
    browser.open(&callback).await;
    assert_eq!(browser.url().await, world.url("/"));
    has(&browser.text().await, "Sign out");
    has(
        world.call("", "GET /jobs/9/log", json!(null)).await.1["error"].as_str().unwrap(),
        "no such",
    );
    world.finish().await;
}
