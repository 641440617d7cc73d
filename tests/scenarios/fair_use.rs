//! No one person or repository can take the rig or the API quota from the rest.

use std::time::Duration;

use benchbot::internals::fake_github::{Edit, NewPr, Pr};

use crate::sample::{slower, tweak};
use crate::world::{World, add_repo, has};

/// Lets the held rig go, and gives the pull requests in the order of their results.
async fn order_served(world: &World, pulls: &[Pr]) -> Vec<Pr> {
    world.release_rig().await;
    let mut served = pulls.to_vec();
    served.sort_by_key(|pr| world.github.bot_comments(*pr).last().unwrap().id);
    served
}

#[tokio::test]
async fn open_jobs_are_capped_for_people_without_write_access() {
    let mut world = World::with().policy("max_open_jobs = 2").start().await;
    let first = world.ask("nico", tweak("a")).await;
    world.ask("nico", tweak("b")).await;
    let third = world.ask("nico", tweak("c")).await;
    has(&world.reply(third), "write access");
    assert!(world.jobs(third).await.is_empty());
    world.comment(first, "nico", "cancel").await;
    world.comment(third, "nico", "/bench").await;
    assert_eq!(world.states(third).await, ["awaiting_approval"]);

    world.hold_rig();
    for name in ["d", "e", "f"] {
        let pr = world.ask("will", tweak(name)).await;
        assert_eq!(world.jobs(pr).await.len(), 1);
    }
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn the_queue_takes_turns_between_people_and_shows_each_their_place() {
    let mut world = World::new().await;
    world.hold_rig();
    let mut pulls = Vec::new();
    for (login, name) in [("will", "a"), ("will", "b"), ("will", "c"), ("mara", "d")] {
        pulls.push(world.ask(login, tweak(name)).await);
    }
    world.advance(Duration::from_mins(2)).await;
    has(&world.status(pulls[3]), "Position 1");
    has(&world.status(pulls[2]), "Position 3");
    has(&world.status(pulls[2]), "expected to start");
    assert_eq!(order_served(&world, &pulls).await, [0, 3, 1, 2].map(|n| pulls[n]));
    world.finish().await;
}

#[tokio::test]
async fn the_queue_takes_turns_between_repositories() {
    let mut world = World::new().await;
    let quiet = add_repo(&world.github, "acme", "quiet", Edit::default()).await;
    world.hold_rig();
    let mut pulls = Vec::new();
    for (repo, login) in
        [(world.repo, "will"), (world.repo, "mara"), (world.repo, "ada"), (quiet, "will")]
    {
        let pr = world.open_in(repo, NewPr::by(login, tweak(login))).await;
        world.comment(pr, login, "/bench").await;
        pulls.push(pr);
    }
    assert_eq!(order_served(&world, &pulls).await, [0, 3, 1, 2].map(|n| pulls[n]));
    world.finish().await;
}

#[tokio::test]
async fn comment_spam_gets_few_replies_costs_few_calls_and_stops_nobody_else() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    let spam = async |world: &World| {
        for n in 0..60 {
            world
                .github
                .comment(pr, "sam", ["/bench help", "/bench", "/bench rounds=x"][n % 3])
                .await;
        }
        world.settle().await;
        world.github.calls().iter().filter(|call| call.api).count()
    };
    let calls = spam(&world).await;
    let replies = world.replies(pr);
    assert!((1..=20).contains(&replies.len()), "{} replies", replies.len());
    assert_eq!(spam(&world).await, calls);

    world.comment(pr, "will", "/bench").await;
    assert_eq!(world.states(pr).await, ["succeeded"]);
    world.advance(Duration::from_hours(2)).await;
    has(&world.answer_to(pr, "sam", "/bench help").await, "/bench cancel");
    world.finish().await;
}
