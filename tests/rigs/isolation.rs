//! What a pull request's code can see and change.

use benchbot::internals::model::Side;
use benchbot::internals::rig::{Capture, Fault, Rigs, Task};

use crate::lab::{Lab, Sleeper, attempt, stdout, task};

#[tokio::test]
async fn a_mount_is_read_only_and_the_secrets_and_data_inside_it_are_covered() {
    for mut lab in Lab::for_each_account() {
        lab.write("tools/version", "1.0");
        lab.write("data/notes", "private");
        let key = lab.write("keys/app.pem", "private");
        lab.sh("ln -s keys/app.pem linked.pem");
        lab.setup.secrets = vec![lab.path("linked.pem")];
        lab.configure("kind = 'local'\nmounts = ['.']\nenv = { TOOL = 'on' }");
        let mut lease = lab.ready().await;
        let here = lab.path("");
        let script = format!(
            "cd {}; cat tools/version; echo $TOOL; cat {} linked.pem data/notes; ls -A data; \
             touch tools/new || echo read-only",
            here.display(),
            key.display()
        );
        assert_eq!(stdout(lease.agent(), Side::Head, &script).await, "1.0on\nread-only");
    }
}

#[tokio::test]
async fn a_secret_under_usr_is_covered() {
    for mut lab in Lab::for_each_account() {
        lab.setup.secrets = vec!["/usr/bin/yes".into(), "/usr/share/doc".into()];
        let mut lease = lab.ready().await;
        let script = "(cat /usr/bin/yes /bin/yes; ls -A /usr/share/doc) | wc -c";
        assert_eq!(stdout(lease.agent(), Side::Head, script).await, "0");
    }
}

#[tokio::test]
async fn the_servers_environment_processes_and_files_are_not_there() {
    for lab in Lab::for_each_account() {
        let mut lease = lab.ready().await;
        let agent = lease.agent();
        let names =
            stdout(agent, Side::Head, "env | cut -d= -f1 | grep -vx 'SHLVL\\|_' | sort | xargs")
                .await;
        assert_eq!(names, "BENCHBOT_AGENT HOME LANG PATH PWD USER");
        let processes = stdout(agent, Side::Head, "cd /proc; echo [0-9]*").await;
        assert_eq!(processes.split(' ').count(), 2, "{processes}");
        for path in [lab.path("").to_str().unwrap(), "/root", "/home", "/run", "/etc/shadow"] {
            let outcome = attempt(agent, Side::Head, &format!("test -e {path}")).await;
            assert_eq!(outcome.fault, Some(Fault::Exit(1)), "{path}");
        }
    }
}

#[tokio::test]
async fn only_the_checkout_home_and_temporary_folders_can_be_written() {
    for lab in Lab::for_each_account() {
        let mut lease = lab.ready().await;
        let script = "for d in / /usr /etc /dev /benchbot /benchbot/objects/*/pack . ~ /tmp /dev/shm; \
                      do touch $d/new && echo $d; done; test ! -w /proc/sys/kernel/hostname";
        let writable = stdout(lease.agent(), Side::Head, script).await;
        assert_eq!(writable, ".\n/benchbot/home\n/tmp\n/dev/shm");
    }
}

#[tokio::test]
async fn the_timer_is_out_of_the_measured_codes_reach() {
    for lab in Lab::for_each_account() {
        let mut lease = lab.ready().await;
        let script = "kill -STOP 1; kill -KILL 1; ls /proc/1/fd || echo closed; \
                      head -c1 /proc/1/environ || echo closed; unshare -U true || echo closed; \
                      grep CapEff /proc/self/status; ls /proc/self/fd | xargs";
        let seen = stdout(lease.agent(), Side::Head, script).await;
        assert_eq!(seen, "closed\nclosed\nclosed\nCapEff:\t0000000000000000\n0 1 2 3");
    }
}

#[tokio::test]
async fn what_the_head_writes_reaches_neither_the_base_nor_the_next_job() {
    for lab in Lab::for_each_account() {
        let everywhere = "mark ~/mark /tmp/mark /dev/shm/mark";
        let look = format!("ls {everywhere} | wc -l");
        let mut lease = lab.ready().await;
        stdout(lease.agent(), Side::Head, &format!("touch {everywhere}")).await;
        assert_eq!(stdout(lease.agent(), Side::Head, &look).await, "4");
        assert_eq!(stdout(lease.agent(), Side::Base, &look).await, "0");
        // Folders like these, which Go's module cache has, defeat a plain removal.
        stdout(lease.agent(), Side::Head, "mkdir -p a/b/c; chmod 0 a/b a ~ .").await;
        lease.release().await;
        assert_eq!(lab.work_folders(), 0);
        assert_eq!(stdout(lab.ready().await.agent(), Side::Head, &look).await, "0");
    }
}

#[tokio::test]
async fn nothing_that_a_side_starts_outlives_its_build_or_its_sample() {
    for lab in Lab::for_each_account() {
        let sleeper = Sleeper::new();
        let mut lease = lab.lease().await;
        lab.prepare(lease.agent(), &format!("build = '{}'", sleeper.detached())).await;
        assert_eq!(sleeper.count(), 0);
        let with_service = Task {
            before: Some(sleeper.detached()),
            ..task("until grep -qx sleep /proc/[0-9]*/comm; do :; done")
        };
        let outcome = lease.agent().sample(Side::Head, &with_service).await.unwrap();
        assert_eq!((outcome.fault, sleeper.count()), (None, 0));
    }
}

#[tokio::test]
async fn links_that_a_build_leaves_lead_nowhere_outside_its_sandbox() {
    for mut lab in Lab::for_each_account() {
        let secret = lab.write("outside/registry/secret", "private");
        lab.write("tools/version", "1.0");
        lab.configure("kind = 'local'\nmounts = ['tools']");
        let (outside, secret) = (lab.path("outside"), secret.display());
        let build = format!(
            "build = 'ln -s {secret} out.txt; ln -s {secret} app; \
             if grep -q base side; then ln -s {} ~/.cargo; fi'",
            outside.display()
        );
        let mut lease = lab.lease().await;
        assert_eq!(lab.prepare(lease.agent(), &build).await.0.failure, None);
        assert_eq!(stdout(lease.agent(), Side::Head, "ls -A ~").await, "");
        assert_eq!(lease.agent().inspect(Side::Head, "app").await.unwrap(), None);
        let link = task(&format!("ln -s {secret} out.txt"));
        let link = Task { capture: Capture::File("out.txt".into()), ..link };
        let outcome = lease.agent().sample(Side::Head, &link).await.unwrap();
        assert_eq!(outcome.fault, Some(Fault::NoOutputFile));
        lease.release().await;
        assert_eq!(lab.sh("cat outside/registry/secret"), "private");
    }
}

#[tokio::test]
async fn a_rig_that_cannot_be_sandboxed_is_refused_with_the_package_to_install() {
    let mut lab = Lab::new();
    lab.sh("mkdir bin; for p in git rm chown slirp4netns; do ln -s $(command -v $p) bin; done");
    let path = lab.path("bin");
    lab.start_agents_with(&format!("PATH={} exec {} agent", path.display(), crate::lab::EXE));
    let error = format!("{:#}", Rigs::open(lab.setup.clone()).await.err().unwrap());
    assert!(error.contains("install the package `bubblewrap`"), "{error}");
}
