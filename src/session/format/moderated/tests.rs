//! Moderated meetings, debates and compaction, played out with no I/O.

use proptest::prelude::*;

use super::*;
use crate::model::{FailureKind, ModelRequest};
use crate::session::decide::Goal;
use crate::session::event::{Event, Halt};
use crate::session::outcome::TurnFailure;
use crate::session::tests::{Table, seeded};
use crate::session::{Asked, Format, Status, decide, outcome};

const SEATS: [&str; 5] = ["chair", "a", "b", "c", "d"];

fn forum(seats: usize, max_turns: u32) -> Table {
    let mut table = Table::new(Format::Moderated, &SEATS[..seats], Some(max_turns));
    table.begin(Goal::Owed, None);
    table
}

fn debate(rounds: u32) -> Table {
    let mut table = Table::new(Format::Debate, &["cfo", "skeptic"], Some(rounds));
    table.begin(Goal::Rounds(rounds), None);
    table
}

impl Table {
    /// Has each batch give these replies, and returns who was in each, and in the one after.
    fn play(&mut self, batches: &[&[&str]]) -> Vec<String> {
        let mut asked = Vec::new();
        for replies in batches.iter().chain([&&[][..]]) {
            self.ask();
            let name = |turn: &Asked| {
                format!(
                    "{}{}",
                    self.session.seat_name(turn.seat),
                    if turn.brief.is(SUMMARY_CUE) { "!" } else { "" }
                )
            };
            asked.push(self.session.open_turns.iter().map(name).collect::<Vec<_>>().join("+"));
            replies.iter().for_each(|reply| drop(self.answer(reply)));
        }
        asked
    }

    fn fail(&mut self, kind: FailureKind) -> bool {
        let failure = TurnFailure {
            no_answer: false,
            kind,
            error: "No.".into(),
            cli: None,
            wasted: vec![],
            elapsed_ms: 0,
        };
        let events = outcome::fail_turn(&self.session, &self.session.open_turns[0], failure);
        let is_excused = matches!(&events[0], Event::TurnFailed(failed) if failed.excused);
        self.apply(events);
        is_excused
    }

    fn crash(&mut self, goal: Goal) {
        self.begin(goal, None);
    }
}

fn text_of(request: &ModelRequest) -> String {
    request.messages.iter().map(|it| it.text()).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_floor_returns_to_whoever_asked() {
    let asked = forum(4, 30).play(&[
        &["NEXT: a"],
        &["NEXT: b"],
        &["."],
        &["."],
        &["."],
        &[".", ".", "."],
        &["NEXT: end"],
    ]);
    assert_eq!(asked, ["chair", "a", "b", "a", "chair", "a+b+c", "chair", "chair!"]);
}

#[test]
fn three_turns_without_the_moderator_bring_it_back_once_their_batch_is_in() {
    assert_eq!(
        forum(5, 30).play(&[&["NEXT: a"], &["NEXT: all"], &["NEXT: a", "NEXT: a", "NEXT: a"]]),
        ["chair", "a", "b+c+d", "chair"]
    );
}

#[test]
fn a_proposal_to_end_waits_for_its_batch_and_goes_to_the_moderator() {
    assert_eq!(
        forum(4, 30).play(&[&["NEXT: a, b"], &["NEXT: end", "NEXT: c"], &["NEXT: nobody"]]),
        ["chair", "a+b", "chair", "a+b+c"]
    );
}

#[test]
fn leaving_and_the_cap_end_in_a_summary() {
    assert_eq!(
        forum(3, 30).play(&[&["."], &["NEXT: leave", "."], &["NEXT: a"], &["NEXT: leave"]]),
        ["chair", "a+b", "chair", "b", "chair!"]
    );
    assert_eq!(forum(3, 30).play(&[&["NEXT: leave"]]), ["chair", "chair!"]);
    assert_eq!(forum(5, 3).play(&[&["."], &[".", "."]]), ["chair", "a+b", "chair!"]);
}

#[test]
fn a_failing_participant_is_dropped_but_not_for_a_lost_network() {
    let mut table = forum(3, 30);
    table.play(&[&["NEXT: a"]]);
    assert!(!table.fail(FailureKind::Unreachable) && table.session.overview.paused);
    table.apply(outcome::give_up(&table.session));
    table.begin(Goal::Owed, None);
    for _ in 0..2 {
        assert_eq!(table.play(&[]), ["a"]);
        assert!(table.fail(FailureKind::Unavailable));
    }
    assert_eq!(table.play(&[&["NEXT: all"]]), ["chair", "b"]);
}

#[test]
fn a_debate_is_blind_after_a_crash_and_anonymous_throughout() {
    let mut table = debate(5);
    table.ask();
    table.answer("Raise.");
    table.crash(Goal::Owed);
    table.ask();
    assert!(!text_of(&table.answer("Wait.")).contains("Raise."));
    table.ask();
    table.answer("No.");
    let rebuttal = text_of(&table.answer("No."));
    assert!(
        rebuttal.contains("Participant A said:\nRaise.")
            && rebuttal.ends_with("again: Raise?")
            && !rebuttal.contains("cfo"),
        "{rebuttal}"
    );
}

#[test]
fn a_debate_stops_when_nobody_moves_and_records_who_did() {
    let mut table = debate(9);
    let (stays, moves) = (
        "**Position:** Raise.\nDISSENT: none\nCHANGED: No.",
        "1. POSITION: Raise less.\n2. DISSENT: The amount.\n3. CHANGED: yes",
    );
    let asked = table.play(&[
        &[stays, stays],
        &[stays, moves],
        &[stays, "Says nothing."],
        &[stays, &moves.replace("yes", "no")],
    ]);
    assert_eq!((asked[4].as_str(), table.session.overview.status()), ("", Status::Completed));
    assert_eq!(
        table.session.messages.last().unwrap().text(),
        "No position changed in the last round.\n\n- cfo (Participant A) did not move. Final position: Raise.\n  Dissent: none\n\
         - skeptic (Participant B) moved. Final position: Raise less.\n  Dissent: The amount."
    );
    assert_eq!(decide::plan(&table.session, &Goal::Rounds(1), None), Ok(None));
}

#[test]
fn seats_that_overflow_together_share_one_summary() {
    let mut table = debate(9);
    table.play(&[&["one ..", "two .."], &["three .", "four ."]]);
    assert!(table.fail(FailureKind::ContextFull) && table.fail(FailureKind::ContextFull));
    table.ask();
    assert_eq!(table.session.open_turns.len(), 1);
    assert!(text_of(&table.answer("Gist.")).contains("Participant A said:\none .."));
    table.ask();
    for request in [table.answer("five"), table.answer("six")].iter().map(text_of) {
        assert!(
            request.contains("so far:\nGist.")
                && request.contains("four .")
                && !request.contains("one .."),
            "{request}"
        );
    }
    assert_eq!((table.session.messages.len(), table.session.compactions.done.len()), (6, 1));
}

#[test]
fn a_prompt_that_can_never_fit_fails_in_the_end() {
    let mut table = debate(9);
    table.play(&[&["one", "two"], &["three", "four"], &["five", "six"]]);
    assert!((0..20).any(|_| table.ask() && !table.fail(FailureKind::ContextFull)));
}

#[derive(Debug, Clone)]
enum Happening {
    Reply(String),
    Failure(FailureKind),
    Crash,
    Nudge,
}

fn happening() -> impl Strategy<Value = Happening> {
    let kinds = [FailureKind::Unavailable, FailureKind::Rejected, FailureKind::Unreachable];
    prop_oneof![
        12 => "(\n(NEXT|next): ((a|b|c|d|chair|bob|all)(, | and )?){0,3})?".prop_map(Happening::Reply),
        1 => "\nNEXT: (leave|end)".prop_map(Happening::Reply),
        1 => proptest::sample::select(kinds.to_vec()).prop_map(Happening::Failure),
        1 => Just(Happening::Crash),
        1 => Just(Happening::Nudge),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_meeting_ends_within_its_cap_with_a_summary_and_loses_no_answer(
        seats in 2..=5_usize, cap in 1..20_u32, script in prop::collection::vec((happening(), 0..4_usize), 0..60)
    ) {
        let (mut table, mut said) = (forum(seats, cap), Vec::new());
        let mut last_requests: Vec<Option<ModelRequest>> = vec![None; seats];
        let plain = std::iter::repeat_n((Happening::Reply(String::new()), 0), 21);
        for (happening, first) in script.into_iter().chain(plain) {
            if table.session.overview.ended { break; }
            prop_assert!(table.ask());
            let open = table.session.open_turns.len();
            table.session.open_turns.swap(0, first % open);
            match happening {
                Happening::Reply(line) => {
                    let (asked, text) = (table.session.open_turns[0].clone(), format!("<{}>", said.len()));
                    let request = table.answer(&format!("{text}{line}"));
                    let before_own_batch = table.session.messages[..asked.seen].iter().filter(|it| !asked.brief.withholds.contains(&it.id));
                    for earlier in before_own_batch.filter(|it| it.turn().is_some()) {
                        prop_assert_eq!(text_of(&request).matches(earlier.text()).count(), 1);
                    }
                    let before = last_requests[asked.seat].replace(request.clone());
                    prop_assert!(before.is_none_or(|before| request.messages.starts_with(&before.messages)));
                    said.push(text);
                }
                Happening::Failure(kind) if table.fail(kind) => {}
                Happening::Failure(_) => { table.apply([decide::halt(Halt::Failed)]); table.crash(Goal::Owed) }
                Happening::Crash => table.crash(Goal::Owed),
                Happening::Nudge => table.nudge("Go on."),
            }
        }
        let session = &table.session;
        prop_assert!(session.overview.ended && session.overview.turns <= cap && session.open_turns.is_empty());
        prop_assert!(session.turns().next_back().unwrap().1.summary);
        let kept: Vec<&str> = session.turns().map(|(it, _)| it.text().lines().next().unwrap()).collect();
        prop_assert_eq!(kept, said);
    }
}
