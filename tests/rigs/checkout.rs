//! What a side's checkout holds.

use benchbot::internals::model::Side;
use benchbot::internals::rig::Agent;

use crate::lab::{EXE, Lab, attempt, stdout};

async fn builds_at_one_path_with_history(lab: &Lab, agent: &mut Agent) {
    let build = "build = 'pwd -P >built-at; git describe >version; git status --short side'";
    let (prepared, log) = lab.prepare(agent, build).await;
    assert_eq!((prepared.failure, prepared.notes), (None, vec![]), "{log}");
    let head = format!("v1.0-1-g{}", lab.sources.head.sha.short());
    assert_eq!(stdout(agent, Side::Base, "cat version").await, "v1.0");
    assert_eq!(stdout(agent, Side::Head, "cat version").await, head);
    let path = stdout(agent, Side::Base, "cat built-at").await;
    for side in Side::BOTH {
        let seen = stdout(agent, side, "cat built-at; pwd -P; cat side").await;
        assert_eq!(seen, format!("{path}\n{path}\n{side}"));
    }
    agent.close().await;
}

#[tokio::test]
async fn both_sides_build_at_one_path_and_git_describe_works() {
    for lab in Lab::for_each_account() {
        lab.sh("git -C repo tag -am release v1.0 HEAD^");
        builds_at_one_path_with_history(&lab, lab.lease().await.agent()).await;
    }
}

#[tokio::test]
async fn without_a_sandbox_they_still_do_and_the_users_environment_is_kept() {
    let lab = Lab::new();
    lab.sh("git -C repo tag -am release v1.0 HEAD^");
    let mut agent = Agent::unsandboxed(EXE.as_ref()).await.unwrap();
    assert_eq!(stdout(&mut agent, Side::Base, "printenv CARGO_PKG_NAME").await, "benchbot");
    builds_at_one_path_with_history(&lab, &mut agent).await;
}

#[tokio::test]
async fn other_branches_of_the_repository_stay_on_the_server() {
    let lab = Lab::new();
    let other = lab.sh("git -C repo commit -q --allow-empty -m other; git -C repo rev-parse HEAD");
    let mut lease = lab.ready().await;
    for (side, sha) in [(Side::Head, other.as_str()), (Side::Base, lab.sources.head.sha.as_str())] {
        let outcome = attempt(lease.agent(), side, &format!("git cat-file -e {sha}")).await;
        assert!(outcome.fault.is_some(), "the {side} has {sha}");
    }
    assert_eq!(stdout(lease.agent(), Side::Head, "git rev-list --count HEAD").await, "2");
}

#[tokio::test]
async fn a_shallow_clone_and_a_commit_against_itself_both_work() {
    let mut lab = Lab::new();
    lab.sh("git clone -q --depth 1 \"file://$PWD/repo\" shallow");
    lab.sources.head.git.dir = lab.path("shallow");
    lab.sources.base = lab.sources.head.clone();
    let mut lease = lab.ready().await;
    for side in Side::BOTH {
        assert_eq!(
            stdout(lease.agent(), side, "git log --format=%s; cat side").await,
            "change\nhead"
        );
    }
}

#[tokio::test]
async fn a_home_lasts_from_build_to_measurement_and_the_head_inherits_only_downloads() {
    for lab in Lab::for_each_account() {
        let build = "build = 'mkdir -p ~/.cargo/registry ~/.cargo/bin; \
                     cat side >>~/.cargo/registry/fetched; cat side >>~/.cargo/bin/app'";
        let mut lease = lab.lease().await;
        assert_eq!(lab.prepare(lease.agent(), build).await.0.failure, None);
        let look = "cat ~/.cargo/registry/fetched; echo; cat ~/.cargo/bin/app";
        assert_eq!(stdout(lease.agent(), Side::Base, look).await, "base\nbase");
        assert_eq!(stdout(lease.agent(), Side::Head, look).await, "basehead\nhead");
    }
}

#[tokio::test]
async fn lfs_files_that_cannot_be_had_are_named_and_the_job_goes_on() {
    let mut lab = Lab::new();
    lab.push("mkdir data; echo '*.bin filter=lfs' >data/.gitattributes\n\
        printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%064d\\nsize 9\\n' 1 >data/a.bin");
    let (prepared, _) = lab.prepare(lab.lease().await.agent(), "").await;
    assert_eq!(prepared.failure, None);
    assert!(matches!(&prepared.notes[..], [note] if note.starts_with("The head's Git LFS files")));
}

#[tokio::test]
async fn preparing_again_starts_both_sides_afresh() {
    let lab = Lab::new();
    let mut lease = lab.lease().await;
    for name in ["first", "second"] {
        lab.prepare(lease.agent(), &format!("build = 'touch {name} ~/{name}'")).await;
        let seen =
            stdout(lease.agent(), Side::Head, "ls . ~ | grep 'first\\|second' | xargs").await;
        assert_eq!(seen, format!("{name} {name}"));
    }
}
