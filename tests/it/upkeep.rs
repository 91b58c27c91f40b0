//! `verify`, `rebuild`, `repair`, `share` and `rm`.

use std::fs;

use crate::support::*;

fn faults(sandbox: &Sandbox) -> String {
    sandbox.spawn(&["verify"]).expect_exit(1).stdout()
}

#[test]
fn verify_names_the_file_and_line_of_every_fault() {
    let sandbox = Sandbox::new();
    let [damaged, edited, torn, behind] =
        ["A", "B", "C", "D"].map(|topic| sandbox.discuss(topic, &[]));
    fs::write(sandbox.transcript_path(&behind), &sandbox.transcript(&behind)[..80]).unwrap();
    assert_has(&sandbox.run(&["verify"]), &["4 logs: no faults"]);

    let log = sandbox.read(sandbox.log_path(&damaged));
    fs::write(sandbox.log_path(&damaged), log.replace("\"seq\":3,", "").replace("\"seq\":5,", ""))
        .unwrap();
    let transcript = sandbox.transcript(&edited);
    let line = transcript.lines().position(|line| line == "> reply 3").unwrap() + 1;
    fs::write(sandbox.transcript_path(&edited), transcript.replace("reply 3", "forged")).unwrap();
    sandbox.append_to_log(&torn, "{\"v\":1,");
    let faults = faults(&sandbox);
    let places = [
        format!("{damaged}.jsonl:3:"),
        format!("{damaged}.jsonl:5:"),
        format!("{edited}.md:{line}:"),
        format!("{torn}.jsonl:7:"),
    ];
    assert_has(&faults, &places.each_ref().map(String::as_str));
    assert_eq!(faults.lines().count(), 4);
}

#[test]
fn rebuild_gives_the_same_bytes_in_any_time_zone() {
    let mut sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.run(&["fork", &id, "--nudge", "Flat."]);
    sandbox.run(&["end", &id, "--summary"]);
    let folder = sandbox.store().join("transcripts");
    let before = Sandbox::files(&folder);
    fs::remove_dir_all(&folder).unwrap();
    fs::remove_dir_all(sandbox.store().join("local")).unwrap();
    sandbox.set("TZ", "Asia/Kathmandu");
    assert_has(&sandbox.run(&["rebuild"]), &["2 transcripts"]);
    assert_eq!(Sandbox::files(&folder), before);
}

#[test]
fn repair_keeps_every_readable_reply_whichever_line_is_lost() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    sandbox.run(&["continue", &id]);
    let log = sandbox.read(sandbox.log_path(&id));
    for (number, lost) in (1..).zip(log.lines()) {
        let damaged = log.replace(lost, &lost[..lost.len() / 2]);
        fs::write(sandbox.log_path(&id), &damaged).unwrap();
        assert_has(&faults(&sandbox), &[&format!(".jsonl:{number}:")]);
        let repaired = sandbox.run_json(&["repair"]);
        assert_eq!(sandbox.read(string(&repaired[0]["original"])), damaged);
        let survivors = (1..=4).map(|n| format!("reply {n}")).filter(|reply| !lost.contains(reply));
        assert_eq!(sandbox.replies(&id), survivors.collect::<Vec<_>>(), "line {number}");
        sandbox.run(&["verify"]);
        if number > 1 {
            sandbox.run(&["continue", &id]);
        }
    }
    assert_has(&sandbox.run(&["repair"]), &["No log needs repair"]);
}

#[test]
fn share_moves_a_personal_session_to_where_others_see_it() {
    let mut sandbox = Sandbox::new();
    let id = sandbox.discuss("Salaries", &["--scope", "personal"]);
    assert_eq!(sandbox.run_json(&["share", &id])["scope"], "shared");
    assert_eq!(
        Vec::from_iter(Sandbox::files(&sandbox.store().join("personal")).into_values()),
        ["*\n"]
    );
    assert_has(&sandbox.transcript(&id), &["reply 2"]);
    sandbox.set("ROUNDTABLE_USER", "sam");
    sandbox.run(&["continue", &id]);
}

#[test]
fn rm_asks_first_and_leaves_no_trace() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("xylophone", &[]);
    sandbox.discuss("Other", &[]);
    sandbox.run(&["search", "xylophone"]);
    fs::write(sandbox.store().join("local/catalog-3.bin"), "An older build's xylophone").unwrap();
    assert_has(&sandbox.fail(&["rm", &id]), &["Nothing was deleted", "--yes"]);
    sandbox.spawn(&["rm", &id]).send("y\n").expect_exit(0);
    for (path, text) in Sandbox::files(&sandbox.store()) {
        assert!(!text.contains("ylophone") && !path.to_str().unwrap().contains(&id), "{path:?}");
    }
    assert_eq!(column(&sandbox.run_json(&["search"]), "topic"), ["Other"]);
}

#[test]
fn a_wrong_number_costs_nothing_and_a_lost_persona_only_itself() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/agents/cfo.md", "v1");
    let id = sandbox.discuss("Raise?", &[]);
    for text in ["v2", "v3"] {
        sandbox.write(".claude/agents/cfo.md", text);
        sandbox.run(&["continue", &id]);
    }
    let (log, replies) = (sandbox.read(sandbox.log_path(&id)), sandbox.replies(&id));
    for wrong in ["\"seq\":4,", "\"seq\":96,"] {
        fs::write(sandbox.log_path(&id), log.replace("\"seq\":6,", wrong)).unwrap();
        assert_eq!(sandbox.run_json(&["repair"])[0]["lost"], 0);
        assert_eq!(sandbox.replies(&id), replies);
    }
    fs::write(sandbox.log_path(&id), log.replace("\"v2\\n\"", "\"")).unwrap();
    assert_eq!(sandbox.run_json(&["repair"])[0]["lost"], 1);
    assert_has(&sandbox.run(&["replay", &id, "--prompts"]), &["│ v3"]);
}

#[test]
fn a_transcript_that_outlived_its_turns_is_kept() {
    let sandbox = Sandbox::new();
    let id = sandbox.discuss("Raise?", &[]);
    let (log, transcript) = (sandbox.read(sandbox.log_path(&id)), sandbox.transcript(&id));
    fs::write(sandbox.log_path(&id), log.split_inclusive('\n').take(4).collect::<String>())
        .unwrap();
    sandbox.run(&["show", &id]);
    assert_eq!(sandbox.read(format!(".roundtable/salvage/{id}.1.md")), transcript);
    let log_path = sandbox.log_path(&id);
    assert_has(
        &sandbox.fail(&["export", &id, "-o", log_path.to_str().unwrap()]),
        &["outside the store"],
    );
}
