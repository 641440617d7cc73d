//! The network that builds and measurements get. The rig's "host" is a namespace made for the test,
//! with no way out, in which every address leads to the test's own server.

use benchbot::internals::model::Side;

use crate::lab::{EXE, Lab, can_have_network, stdout};

/// One lab for root's way of making a sandbox, where the tests run as root, and one for a user's.
/// None where this account can have no network, which has a test of its own.
fn labs() -> Vec<Lab> {
    let root = nix::unistd::geteuid().is_root().then_some("");
    let lab = |flags| {
        let mut lab = Lab::new();
        lab.write("www/hello", "hello");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rigs/internet.py");
        let www = lab.path("www");
        let start = format!("/usr/bin/python3 {script} {} {EXE} agent", www.display());
        // As on Debian 13, `/tmp` is a shared mount of its own, though only within this namespace.
        let start =
            format!("sh -c 'mount --rbind /tmp /tmp && mount --make-shared /tmp && exec {start}'");
        lab.start_agents_with(&format!(
            "PATH=$PATH:/usr/sbin exec unshare --net --mount --propagation private {flags} {start}"
        ));
        lab
    };
    let user = can_have_network().then_some("--map-root-user");
    root.into_iter().chain(user).map(lab).collect()
}

/// A command that prints those of `hosts` that answer.
fn reachable(hosts: &str) -> String {
    format!(
        "for host in {hosts}; do curl -sfm 20 http://$host/hello >/dev/null && echo $host; done | xargs"
    )
}

#[tokio::test]
async fn a_build_reaches_public_names_and_listed_ranges_and_nothing_private() {
    for mut lab in labs() {
        lab.configure("kind = 'local'\nallow_networks = ['10.9.0.0/16']");
        let (host_itself, gateway, resolver) = ("198.51.100.7", "198.19.255.2", "198.19.255.3");
        let probe = reachable(&format!(
            "mirror.example.org 203.0.113.10 10.9.0.1 10.8.0.1 172.16.0.1 192.168.0.1 100.64.0.1 \
             169.254.169.254 127.0.0.1 {host_itself} {gateway} {resolver}"
        ));
        let build = format!("build = 'ip route del 10.0.0.0/13; {probe} >reached'");
        let mut lease = lab.lease().await;
        let (prepared, log) = lab.prepare(lease.agent(), &build).await;
        assert_eq!(prepared.failure, None);
        let reached = stdout(lease.agent(), Side::Head, "cat reached").await;
        assert_eq!(reached, "mirror.example.org 203.0.113.10 10.9.0.1", "{log}");

        let measuring = reachable("mirror.example.org 203.0.113.10 10.9.0.1 127.0.0.1");
        assert_eq!(stdout(lease.agent(), Side::Head, &measuring).await, "");
        let own_loopback = "python3 -c 'import socket as s; l = s.create_server((\"localhost\", 8080)); \
                            s.create_connection(l.getsockname())'";
        stdout(lease.agent(), Side::Head, own_loopback).await;
    }
}

#[tokio::test]
async fn a_submodules_lfs_files_are_asked_for_too() {
    let Some(mut lab) = labs().pop() else { return };
    lab.push("echo '*.bin filter=lfs' >.gitattributes\n\
        printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%064d\\nsize 9\\n' 1 >a.bin");
    lab.sh("git clone -q --bare repo www/acme/library.git; git -C www/acme/library.git update-server-info");
    let library = lab.sources.head.sha.clone();
    lab.push(&format!(
        "rm .gitattributes a.bin; mkdir lib; git update-index --add --cacheinfo 160000,{library},lib; \
         printf '[submodule \"lib\"]\\npath = lib\\nurl = http://git.example.org/acme/library.git\\n' >.gitmodules"
    ));
    let (prepared, log) = lab.prepare(lab.lease().await.agent(), "").await;
    assert_eq!(prepared.failure, None, "{log}");
    // The library's server has no LFS store. A build must not get the pointer without a word.
    let [note] = &prepared.notes[..] else { panic!("{:?}\n{log}", prepared.notes) };
    assert!(note.starts_with("The head's Git LFS files"), "{note}");
}

#[tokio::test]
async fn submodules_are_fetched_on_the_rig_and_one_on_a_private_address_is_reported() {
    let Some(mut lab) = labs().pop() else { return };
    lab.sh("git clone -q --bare repo www/acme/library.git; git -C www/acme/library.git update-server-info");
    let library = lab.sources.base.sha.clone();
    let link = |url: &str| {
        format!(
            "printf '[submodule \"lib\"]\\npath = lib\\nurl = {url}\\n' >.gitmodules; mkdir -p lib; \
             git update-index --add --cacheinfo 160000,{library},lib"
        )
    };
    lab.push(&link("../library.git"));
    lab.sources.base = lab.sources.head.clone();
    lab.sources.base.origin = Some("http://git.example.org/acme/widget.git".into());
    lab.push(&link("http://10.8.0.1/acme/library.git"));
    let mut lease = lab.lease().await;
    let (prepared, log) = lab.prepare(lease.agent(), "").await;
    assert_eq!(prepared.failure, None, "{log}");
    let [note] = &prepared.notes[..] else { panic!("{:?}", prepared.notes) };
    assert!(
        note.starts_with("benchbot could not fetch all of the head's submodules")
            && note.contains("Git said: `fatal: "),
        "{note}"
    );
    assert_eq!(stdout(lease.agent(), Side::Base, "cat lib/side").await, "base");
}

#[tokio::test]
async fn a_release_asset_stands_in_for_the_bases_build_with_a_warning() {
    let Some(mut lab) = labs().pop() else { return };
    let release = "www/acme/widget/releases/download/v1.0";
    lab.write("app", "released");
    let sha256 = lab
        .sh(&format!("mkdir -p {release}; tar czf - app | tee {release}/app.tar.gz | sha256sum"));
    lab.sources.base.origin = Some("http://git.example.org/acme/widget.git".into());
    let keys = format!(
        "build = 'mkdir out; echo built >out/app'\n\
         [prebuilt.base]\nrelease = 'v1.0'\nasset = 'app.tar.gz'\npath = 'out'\nsha256 = '{}'",
        &sha256[..64]
    );
    let mut lease = lab.lease().await;
    let (prepared, _) = lab.prepare(lease.agent(), &keys).await;
    assert_eq!(prepared.failure, None);
    assert!(prepared.notes[0].contains("made in different ways"));
    assert_eq!(stdout(lease.agent(), Side::Base, "cat out/app").await, "released");
    assert_eq!(stdout(lease.agent(), Side::Head, "cat out/app").await, "built");
}

#[tokio::test]
async fn a_download_must_match_its_checksum_and_keep_to_the_builds_network() {
    let Some(lab) = labs().pop() else { return };
    let right = lab.sh("sha256sum <www/hello")[..64].to_owned();
    let cases = [
        ("203.0.113.10", right.clone(), None),
        ("203.0.113.10", "0".repeat(64), Some(format!("checksum is {right}"))),
        // By its number, since glibc and musl word this error differently.
        ("10.8.0.1", right, Some(format!("os error {}", libc::EHOSTUNREACH))),
    ];
    for (host, sha256, complaint) in cases {
        let keys = format!("[prebuilt.head]\nurl = 'http://{host}/hello'\nsha256 = '{sha256}'");
        let mut lease = lab.lease().await;
        match (lab.prepare(lease.agent(), &keys).await.0.failure, complaint) {
            (None, None) => drop(stdout(lease.agent(), Side::Head, "test -x hello").await),
            (Some(failure), Some(words)) => assert!(failure.log.contains(&words), "{failure:?}"),
            unexpected => panic!("{unexpected:?}"),
        }
    }
}

#[tokio::test]
async fn without_the_tun_device_a_build_runs_offline_and_says_so() {
    let mut lab = Lab::new();
    let hide = "mount -t tmpfs none /dev/net";
    lab.start_agents_with(&format!(
        "exec unshare --map-root-user --net --mount sh -c '{hide}; exec {EXE} agent'"
    ));
    let rigs = lab.rigs().await;
    assert!(rigs.check("default").await.unwrap_err().to_string().contains("/dev/net/tun"));
    let (prepared, log) = lab.prepare(lab.lease().await.agent(), "build = 'true'").await;
    assert!(prepared.failure.is_none() && log.contains("builds have no network"), "{log}");
}

#[tokio::test]
async fn a_sandbox_is_the_first_to_go_when_memory_runs_out_whoever_started_it() {
    for lab in labs() {
        let score =
            stdout(lab.ready().await.agent(), Side::Head, "cat /proc/self/oom_score_adj").await;
        assert_eq!(score, "1000");
    }
}
