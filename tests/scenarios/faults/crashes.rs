//! `kill -9` of the real binary at 208 seeded points, each of which also cuts into the last one's recovery.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use benchbot::internals::fake_github::Pr;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::github::Call;
use crate::sample::{slower, tweak};
use crate::world::World;

/// The calls of a job in their order, as method and part of the path.
const PATH: [(&str, &str); 13] = [
    ("POST", "/access_tokens"),
    ("GET", "/pulls/"),
    ("POST", "/git-upload-pack"),
    ("GET", "/permission"),
    ("POST", "/comments"),
    ("POST", "/check-runs"),
    ("POST", "/labels"),
    ("PATCH", "/comments/"),
    ("POST", "/comments"),
    ("DELETE", "/comments/"),
    ("PATCH", "/check-runs/"),
    ("DELETE", "/labels/"),
    ("POST", "/labels"),
];

#[derive(Clone, Copy, Debug)]
enum Point {
    /// Before GitHub applies a call, or after it has and before it answers.
    Call { step: usize, applied: bool },
    /// So long after the server starts to listen.
    Instant(Duration),
}

impl Point {
    fn is_at(self, call: &Call) -> bool {
        let Point::Call { step, applied } = self else {
            return false;
        };
        let (method, part) = PATH[step];
        call.line.starts_with(method)
            && call.line.contains(part)
            && call.status.is_some() == applied
    }
}

/// Both sides of every call, and as many instants in between.
fn points(rng: &mut StdRng) -> Vec<Point> {
    let sides: Vec<bool> = PATH.iter().map(|_| rng.random()).collect();
    let mut points = Vec::new();
    for other_side in [false, true] {
        for (step, side) in sides.iter().enumerate() {
            points.push(Point::Call { step, applied: *side != other_side });
            let micros = rng.random_range(0.0..18.0_f64).exp2();
            points.push(Point::Instant(Duration::from_micros(micros as u64)));
        }
    }
    points
}

/// By turns a maintainer's request with a question, and a newcomer's that is approved.
async fn request(world: &mut World, number: usize) -> Pr {
    let name = format!("nico{number}");
    let edit = slower().then(tweak(&name));
    if number.is_multiple_of(2) {
        let pr = world.open("will", edit).await;
        world.comment(pr, "will", "/bench\n/bench help").await;
        return pr;
    }
    let pr = world.open(&name, edit).await;
    world.comment(pr, &name, "/bench").await;
    let approval = format!("/bench approve {}", world.github.head(pr));
    world.comment(pr, "mara", &approval).await;
    pr
}

/// The server to kill and where, until that is done.
type Trap = Arc<Mutex<Option<(Pid, Point)>>>;

/// Keeps requests coming until the trap has sprung.
async fn work_until_killed(world: &mut World, trap: &Trap, pulls: &mut Vec<Pr>) {
    let mut quiet = (0, 0);
    while trap.lock().unwrap().is_some() {
        let calls = world.github.calls().len();
        quiet = (calls, if quiet.0 == calls { quiet.1 + 1 } else { 0 });
        if quiet.1 >= 20 && !world.has_open_job().await {
            assert!(pulls.len() < 100, "never reached {:?}", trap.lock());
            pulls.push(request(world, pulls.len()).await);
            quiet.1 = 0;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

impl World {
    /// Also true if the server has just been killed.
    async fn has_open_job(&self) -> bool {
        let text = async { self.try_get("/metrics").await?.text().await }.await;
        text.map_or(true, |text| text.contains("jobs_open{"))
    }
}

async fn survives(seed: u64) {
    let mut world = World::with().real_binary().start().await;
    let (trap, mut pulls) = (Trap::default(), Vec::new());
    let armed = trap.clone();
    world.github.observe(move |call| {
        let mut armed = armed.lock().unwrap();
        match armed.take_if(|(_, point)| point.is_at(call)) {
            Some((server, _)) => {
                kill(server, Signal::SIGKILL).unwrap();
                ControlFlow::Break(())
            }
            None => ControlFlow::Continue(()),
        }
    });
    for point in points(&mut StdRng::seed_from_u64(seed)) {
        if let Point::Instant(delay) = point {
            tokio::time::sleep(delay).await;
        } else {
            *trap.lock().unwrap() = Some((world.bot_pid(), point));
            work_until_killed(&mut world, &trap, &mut pulls).await;
        }
        world.kill_bot().await;
        world.start_bot().await;
    }

    world.until_ended(&pulls).await;
    for (number, &pr) in pulls.iter().enumerate() {
        let labelled = async |world: &World| world.github.labels(pr) == ["benchbot: regressed"];
        world.until("the label is right", labelled).await;
        assert_eq!(world.states(pr).await, ["succeeded"]);
        if number.is_multiple_of(2) {
            let is_reply = |comment: &benchbot::internals::fake_github::model::Comment| {
                comment.body.contains("benchbot:reply")
            };
            let answered = async |world: &World| world.github.bot_comments(pr).iter().any(is_reply);
            world.until("the question is answered", answered).await;
            world.reply(pr);
        }
        world.assert_one_ending(pr);
    }
    world.finish().await;
}

#[tokio::test]
async fn after_kill_9_anywhere_each_request_has_one_result_and_one_check() {
    futures::future::join_all((1..=4).map(survives)).await;
}
