//! A full disk: the data folder is a small tmpfs that only the server sees.

use std::fs;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use crate::sample::{slower, tweak};
use crate::world::{World, has};

async fn world_on_a_small_disk() -> World {
    let mut world = World::with().real_binary().start().await;
    world.stop_bot().await;
    let namespaces = if nix::unistd::geteuid().is_root() { "-m" } else { "-Urm" };
    let script = r#"mount -t tmpfs -o size=24m tmpfs data && exec "$@""#;
    world.start_bot_under(&["unshare", namespaces, "sh", "-c", script, "sh"]).await;
    world
}

/// Leaves no byte free, and returns the file to remove.
fn fill_disk(world: &World) -> PathBuf {
    let filler = PathBuf::from(format!("/proc/{}/cwd/data/filler", world.bot_pid()));
    let mut zeros = std::io::Read::take(std::io::repeat(0), 32 << 20);
    let error = std::io::copy(&mut zeros, &mut File::create(&filler).unwrap()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    filler
}

#[tokio::test]
async fn on_a_full_disk_a_request_is_refused_and_nothing_acknowledged_is_lost() {
    let mut world = world_on_a_small_disk().await;
    let waiting = world.ask("nico", slower()).await;
    let pr = world.open("will", tweak("later")).await;
    let labelled = async |world: &World| !world.github.labels(waiting).is_empty();
    world.until("approval is asked for", labelled).await;

    let filler = fill_disk(&world);
    let request = world.unsent(pr, "/bench").await;
    let status = world.github.deliver(&request).await;
    // No answer at all, if a write was under way and the store has had to close.
    assert!(status == 503 || status == 0, "{status}");
    if let Ok(health) = world.try_get("/healthz").await {
        assert_eq!(health.status(), 503);
        has(&health.text().await.unwrap(), "full");
    }

    fs::remove_file(filler).unwrap();
    world.until_healthy().await;
    assert_eq!(world.github.deliver(&request).await, 202);
    let approval = format!("/bench approve {}", world.github.head(waiting));
    world.comment(waiting, "mara", &approval).await;
    world.until_ended(&[pr, waiting]).await;
    world.finish().await;
}

/// While the limit is one byte, each of the server's writes to a file fails.
fn limit_file_size(world: &World, limit: &str) {
    let limit = [format!("--pid={}", world.bot_pid()), format!("--fsize={limit}:")];
    assert!(Command::new("prlimit").args(limit).status().unwrap().success());
}

#[tokio::test]
async fn after_a_write_that_fails_the_server_comes_back_by_itself_and_fetches_what_it_refused() {
    let mut world = World::with().real_binary().start().await;
    world.stop_bot().await;
    world.start_bot_under(&["sh", "-c", r#"trap "" XFSZ && exec "$@""#, "sh"]).await;
    let first = world.ask("will", slower()).await;
    let second = world.open("will", tweak("second")).await;
    world.until_ended(&[first]).await;

    limit_file_size(&world, "1");
    let status = world.github.deliver(&world.unsent(second, "/bench").await).await;
    assert!(status == 503 || status == 0, "{status}");
    limit_file_size(&world, "unlimited");
    world.until_ended(&[second, first]).await;
    world.finish().await;
}
