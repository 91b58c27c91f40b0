//! The files that people write, and that git may bring.

use clap::ValueEnum;

use crate::base::text;
use crate::base::time::Time;
use crate::command::Command;
use crate::engine::Lines;
use crate::eval::score::Scorer;
use crate::eval::{self, bugs};
use crate::setup::config::ConfigFile;
use crate::setup::hosts::{Host, ServerCommand};
use crate::table::Table;
use crate::trigger::{Trigger, When};

/// As a table or team, as a trigger, and as a saved command.
pub fn yaml_file(bytes: &[u8]) {
    let Ok(yaml) = text::decode(bytes) else { return };
    match Table::parse(&yaml) {
        Ok(table) => {
            let saved = Table::parse(&table.to_yaml()).map(|it| it.to_fields());
            assert_eq!(saved.ok(), Some(table.to_fields()), "saving changed it");
            drop(table.filled(&Table::default(), Some("topic"), &[]));
        }
        Err(faults) => assert!(!faults.is_empty()),
    }
    if let Ok(Trigger { when: When::Time(schedule), .. }) = Trigger::parse(&yaml) {
        let now = Time::from_millis(1_800_000_000_000);
        let slots = Vec::from_iter([now].into_iter().chain(schedule.upcoming(now, now).take(3)));
        assert!(slots.is_sorted_by(|one, next| one < next), "a slot would fire twice");
    }
    if let Ok(command) = Command::parse(&yaml) {
        let (script, secrets) = crate::command::for_shell(&command.text).expect("it was checked");
        assert!(secrets.iter().all(|name| script.contains(name)));
    }
}

/// As `config.toml`, and as each host's settings.
pub fn settings_file(bytes: &[u8]) {
    let Ok(old) = text::decode(bytes) else { return };
    ConfigFile::default().read(&old);
    let wanted = ServerCommand {
        command: "roundtable".into(),
        flags: vec![("--store", "team".into())],
        toolsets: Some("core".into()),
        allows_calls: true,
    };
    for host in Host::value_variants() {
        let Ok(new) = host.register(&old, &wanted) else { continue };
        assert_eq!(host.entry(&new).and_then(|it| it.toolsets), wanted.toolsets, "{new}");
        assert_eq!(host.register(&new, &wanted), Ok(new), "a second `init` changed it");
    }
}

pub fn cases(bytes: &[u8]) {
    let Ok(text) = text::decode(bytes) else { return };
    for case in eval::cases::parse(&text, &Default::default()).unwrap_or_default() {
        assert!(!case.input.trim().is_empty() && case.prompt().contains(case.input.trim()));
        case.bugs.iter().for_each(|bugs| drop(bugs::check(&case.input, bugs)));
        let scorer = Scorer::suited_to(&case);
        if scorer.check(&case).is_ok() {
            case.targets.iter().for_each(|target| _ = scorer.accepts(target, &case));
        }
    }
}

/// As an attached file, and as the name of one.
pub fn credentials(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (masked, lines) = crate::base::credentials::mask(&text);
    assert_eq!(masked.matches('\n').count(), text.matches('\n').count(), "a line has moved");
    assert!(lines.is_sorted() && (masked == text || !lines.is_empty()));
    if let Some(range) = Lines::split(&text).and_then(|(_, lines)| lines.within(50)) {
        assert!(1 <= *range.start() && range.start() <= range.end() && *range.end() <= 50);
    }
}
