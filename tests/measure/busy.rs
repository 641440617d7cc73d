//! A command that has to share its core with other work.

use crate::repo::{Repo, row};

/// `before` leaves three busy loops on the command's core, which end with the sample.
fn crowded(measure: &str) -> Repo {
    let core = nix::sched::sched_getcpu().unwrap();
    let repo = Repo::with_suite(&format!(
        "[measure]\nprofile = false\n{measure}\n[[benchmark]]\nname = 'count'\n\
         before = \"for _ in 1 2 3; do taskset -c {core} sh -c 'while :; do :; done' & done\"\n\
         run = 'taskset -c {core} sh count.*'"
    ));
    repo.commit("count.sh", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done");
    repo
}

#[test]
fn the_wait_for_a_core_is_left_out_unless_the_suite_sets_its_mode() {
    for (measure, is_left_out) in [("", true), ("mode = 'paired'", false)] {
        let run = crowded(measure).run("run --rounds 5");
        let [time, cpu] =
            ["time", "cpu"].map(|metric| row(&run, metric).head.as_ref().unwrap().median);
        assert_eq!(time < 2.0 * cpu, is_left_out, "{time} ns, of which {cpu} on a core");
        assert_eq!(run.notes.iter().any(|note| note.contains("wait for a core")), is_left_out);
    }
}
