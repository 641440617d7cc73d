//! Builds are made once, and shared only where that is safe.

use benchbot::internals::measure::{Progress, compare};
use benchbot::internals::model::Side;
use benchbot::internals::rig::{Claim, Rigs};

use crate::lab::{Lab, claim, stdout};

const BUILD: &str = "build = 'cat /proc/sys/kernel/random/uuid >made; date +%N -r made >~/time'";

/// A different word for each build that was really made, for the base and the head.
async fn job(lab: &Lab, rigs: &Rigs, claim: Claim, keys: &str) -> [String; 2] {
    let mut lease = rigs.acquire("default", &claim).await.unwrap();
    let (prepared, log) = lab.prepare(lease.agent(), keys).await;
    assert_eq!(prepared.failure, None, "{log}");
    // Build tools go by file times, so those must survive. And a sample's doings must not.
    let look =
        "date +%N -r made | cmp - ~/time && git diff --quiet && cat made && echo spoilt >made";
    let base = stdout(lease.agent(), Side::Base, look).await;
    let head = stdout(lease.agent(), Side::Head, look).await;
    lease.release().await;
    [base, head]
}

fn reused(first: &[String; 2], second: &[String; 2]) -> [bool; 2] {
    [first[0] == second[0], first[1] == second[1]]
}

#[tokio::test]
async fn a_base_is_shared_within_its_repository_and_a_head_within_its_pull_request() {
    for lab in Lab::for_each_account() {
        let rigs = lab.rigs().await;
        let first = job(&lab, &rigs, claim(1), BUILD).await;
        let cases = [
            (claim(2), [true, true]),
            (Claim { pr: Some(2), ..claim(3) }, [true, false]),
            (Claim { pr: None, ..claim(4) }, [true, false]),
            (Claim { repo: 2, ..claim(5) }, [false, false]),
        ];
        for (claim, expected) in cases {
            let again = job(&lab, &rigs, claim.clone(), BUILD).await;
            assert_eq!(reused(&first, &again), expected, "{claim:?}");
        }
    }
}

#[tokio::test]
async fn a_new_commit_build_command_or_toolchain_is_built_anew() {
    let mut lab = Lab::new();
    lab.write("tools/bin/cc", "v1");
    lab.configure("kind = 'local'\nmounts = ['tools']");
    let rigs = lab.rigs().await;
    let first = job(&lab, &rigs, claim(1), BUILD).await;
    lab.push("true");
    assert_eq!(reused(&first, &job(&lab, &rigs, claim(2), BUILD).await), [true, false]);
    let other = BUILD.replace("cat ", "cat  ");
    assert_eq!(reused(&first, &job(&lab, &rigs, claim(3), &other).await), [false, false]);
    lab.write("tools/bin/cc", "v2");
    assert_eq!(reused(&first, &job(&lab, &rigs, claim(4), BUILD).await), [false, false]);
}

#[tokio::test]
async fn the_cache_stays_under_its_cap_by_dropping_what_was_used_longest_ago() {
    let mut lab = Lab::new();
    lab.configure("kind = 'local'\ncache_size = '4 MB'");
    let rigs = lab.rigs().await;
    let build = BUILD.replace("cat ", "head -c 1100000 /dev/zero >large; cat ");
    let pr = |number| Claim { pr: Some(number), ..claim(number) };
    let first = job(&lab, &rigs, pr(1), &build).await;
    job(&lab, &rigs, pr(2), &build).await;
    job(&lab, &rigs, pr(3), &build).await;
    assert_eq!(reused(&first, &job(&lab, &rigs, pr(1), &build).await), [true, false]);
    let size: u64 = lab.sh("cat data/cache/default/* | wc -c").parse().unwrap();
    assert!((3_000_000..=4_000_000).contains(&size), "{size}");
}

#[tokio::test]
async fn a_program_from_the_cache_and_one_just_built_are_both_read_afresh() {
    let mut lab = Lab::new();
    let build = "build = 'cp /usr/bin/git app'";
    for _ in 0..2 {
        let mut lease = lab.lease().await;
        assert_eq!(lab.prepare(lease.agent(), build).await.0.failure, None);
        let in_memory = stdout(lease.agent(), Side::Base, "stat -fc %T .").await == "tmpfs";
        for side in Side::BOTH {
            let cached = stdout(lease.agent(), side, "fincore -no PAGES app").await;
            assert!(cached == "0" || in_memory, "{cached} pages of the {side}");
        }
        lease.release().await;
        lab.push("true");
    }
}

#[tokio::test]
async fn a_build_from_the_cache_is_relinked_in_the_sandbox_like_a_new_one() {
    let suite =
        "build = 'cc app.c -o app'\n[[benchmark]]\nname = 'app'\nrun = './app'\nformat = 'go'";
    let program = r#"extern char __executable_start; int printf(const char *, ...);
        int main(void) { printf("BenchmarkPlace 1 %ld ns/op\n", 1000000 + (char *)main - &__executable_start); }"#;
    for mut lab in Lab::for_each_account() {
        lab.write("repo/app.c", program);
        lab.push("true");
        lab.sources.base = lab.sources.head.clone();
        let rigs = lab.rigs().await;
        for (job, is_cached) in [(1, false), (2, true)] {
            let (mut lease, mut log) =
                (rigs.acquire("default", &claim(job)).await.unwrap(), String::new());
            let mut progress = |progress| {
                if let Progress::Log(text) = progress {
                    log += &text
                }
            };
            let run = compare(lease.agent(), &lab.plan(suite, 6), &mut progress).await.unwrap();
            assert_eq!(log.contains("comes from the cache"), is_cached);
            let places = run.rows[0].head.as_ref().unwrap();
            assert!(run.rows[0].relinked && places.min < places.max, "{log}{run:?}");
            lease.release().await;
        }
    }
}
