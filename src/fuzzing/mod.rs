//! What must hold of each parser, whatever it is given. The targets in `tests/fuzz` call these.

mod files;
mod replies;

use std::collections::HashSet;

use crate::base::event::Ledger;
use crate::base::text;
use crate::collection::Collection;
use crate::log;
use crate::log::{Log, Record, salvage};
use crate::persona::{frontmatter, with_field};
use crate::projection::{Folded, decode, html, meta, transcript};
pub use crate::provider::fuzzing::{cli_output, complaint, stream};
use crate::session::format::moderated::steering;
use crate::session::{Message, SeatMove, SeatSpec, Session, unique_names};
use crate::workspace::WorkspaceState;
pub use files::{cases, credentials, settings_file, yaml_file};
pub use replies::{diff, reply};

pub fn log_lines(bytes: &[u8]) {
    let mut records = Vec::new();
    log::read_bytes(bytes, |record: Record, _| {
        records.push(record);
        Ok(())
    });
    assert!((1..).zip(&records).all(|(seq, record)| record.seq == seq));
    let saved: HashSet<_> =
        salvage::examine(bytes).branches.concat().iter().map(|it| it.id).collect();
    assert!(records.iter().all(|record| saved.contains(&record.id)), "repair would lose an event");

    if let Ok(Folded { state, .. }) = Folded::<Session>::from_bytes(
        &Log::at(crate::os::confined::Confined::at("log".into())),
        bytes,
        u64::MAX,
    ) {
        assert!(!transcript::render(&state).contains('\x1b'));
        assert!(!html::render(&state, &[], &|_| None).contains("<script"));
        for asked in state
            .messages
            .iter()
            .filter_map(Message::turn)
            .map(|turn| &turn.asked)
            .chain(&state.open_turns)
            .chain(state.steps.taken.iter().map(|step| &step.asked))
        {
            assert!(!state.request(asked).messages.is_empty());
        }
        crate::session::decide::next(&state);
    }
    let merged = salvage::examine_merged(bytes).branches.concat();
    fold::<Collection>(&merged);
    crate::projection::backlog::render(&fold::<WorkspaceState>(&merged).backlog);
}

fn fold<S: Ledger>(records: &[Record]) -> S {
    let mut state = S::default();
    for record in records {
        decode(record).into_iter().for_each(|event| state.evolve(meta(record), event));
    }
    state
}

pub fn persona_header(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else { return };
    let (header, _) = text.split_at(frontmatter::parse(&text).1);
    let edited = with_field(header, "model", "opus");
    let (fields, body_start) = frontmatter::parse(&edited);
    assert_eq!((fields.get("model"), body_start), (Some("opus"), edited.len()), "{edited}");
}

pub fn seat_spec(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let personas: Vec<String> = text
        .split(',')
        .flat_map(|seat| SeatSpec::parse(seat, &Default::default()))
        .map(|spec| spec.persona)
        .collect();
    assert!(personas.iter().all(|name| !name.is_empty() && !name.contains(char::is_control)));
    let names: HashSet<String> =
        unique_names(&personas).iter().map(|name| name.to_ascii_lowercase()).collect();
    assert_eq!(names.len(), personas.len());
    if let Ok(SeatMove { seat, .. }) = SeatMove::parse(&text, &Default::default()) {
        assert!(!seat.is_empty());
    }
}

pub fn next_line(bytes: &[u8]) {
    const SEATS: [&str; 4] = ["moderator", "cfo", "cfo-2", "légal team"];
    let text = String::from_utf8_lossy(bytes);
    assert!(text.is_char_boundary(steering::certain_len(&text)));
    if let Some((message, line, direction)) = steering::split(&text, &SEATS) {
        assert_eq!(text.strip_prefix(message).map(str::trim), Some(line), "text was lost");
        assert!(direction.to.iter().all(|name| SEATS.contains(&name.as_str())));
        assert_eq!(HashSet::<&String>::from_iter(&direction.to).len(), direction.to.len());
    }
}

pub fn env_file(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else { return };
    let (values, problems) = crate::setup::config::env_file::parse(&text);
    let lines =
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    assert_eq!(values.len() + problems.len(), lines.count(), "a line was dropped in silence");
    for (name, value) in values {
        assert!(!name.is_empty() && text.contains(&name) && text.contains(&value));
    }
}

/// Each folder of `tests/fuzz/inputs` holds a target's starting points and every input that ever broke it.
#[test]
fn every_kept_input_passes() {
    let targets = [
        ("log_lines", log_lines as fn(&[u8])),
        ("persona_header", persona_header),
        ("stream", stream),
        ("cli_output", cli_output),
        ("seat_spec", seat_spec),
        ("next_line", next_line),
        ("env_file", env_file),
        ("cases", cases),
        ("complaint", complaint),
        ("credentials", credentials),
        ("diff", diff),
        ("reply", reply),
        ("settings_file", settings_file),
        ("yaml_file", yaml_file),
    ];
    for (name, check) in targets {
        for file in
            std::fs::read_dir(format!("{}/tests/fuzz/inputs/{name}", env!("CARGO_MANIFEST_DIR")))
                .unwrap()
        {
            let path = file.unwrap().path();
            println!("{}", path.display());
            check(&std::fs::read(path).unwrap());
        }
    }
}
