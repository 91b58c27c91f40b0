//! A log under damage, cuts and other writers.

use std::fs;

use serde_json::json;
use tempfile::TempDir;
use ulid::Ulid;

use super::*;
use crate::base::identity::Actor;
use crate::base::time::Time;

struct Fixture {
    _folder: TempDir,
    root: Confined,
    log: Log,
}

fn drafts(texts: &[&str]) -> Vec<Draft> {
    let draft = |text| Draft {
        id: Ulid::generate(),
        at: Time::from_millis(1_798_191_000_123),
        by: Actor { user: "pat".into(), agent: "test".into() },
        kind: "said",
        data: serde_json::value::to_raw_value(&json!(text)).unwrap(),
        optional: false,
    };
    texts.iter().map(draft).collect()
}

impl Fixture {
    fn with(batches: &[&[&str]]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = Confined::at(Utf8PathBuf::try_from(folder.path().to_owned()).unwrap());
        let fixture = Self { log: Log::at(root.join("log.jsonl")), root, _folder: folder };
        fixture.write(b"");
        for batch in batches {
            fixture.append(batch).unwrap();
        }
        fixture
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.log.path()).unwrap()
    }

    fn write(&self, bytes: &[u8]) {
        fs::write(self.log.path(), bytes).unwrap();
    }

    fn edit_lines(&self, edit: impl FnOnce(&mut Vec<Vec<u8>>)) {
        let mut lines = self.bytes().split_inclusive(|b| *b == b'\n').map(Vec::from).collect();
        edit(&mut lines);
        self.write(&lines.concat());
    }

    fn read_from(&self, cursor: &mut Cursor) -> (Vec<String>, Option<Ending>) {
        let mut texts = Vec::new();
        let ending = self.log.read(cursor, |record: Record, _| {
            texts.push(serde_json::from_str(record.data()).unwrap());
            Ok(())
        });
        (texts, ending.unwrap())
    }

    fn read(&self) -> (Vec<String>, Ending) {
        let (texts, ending) = self.read_from(&mut Cursor::default());
        (texts, ending.unwrap())
    }

    fn end(&self) -> Cursor {
        let mut cursor = Cursor::default();
        self.read_from(&mut cursor);
        cursor
    }

    fn lock(&self) -> AppendLock {
        self.log.lock(&self.root.join("local/lock")).unwrap()
    }

    fn append_at(
        &self,
        lock: &AppendLock,
        at: &Cursor,
        texts: &[&str],
    ) -> Result<Option<Utf8PathBuf>, LogError> {
        self.log.append(lock, at, &drafts(texts), Durability::Buffered, &self.root.join("salvage"))
    }

    fn append(&self, texts: &[&str]) -> Result<Option<Utf8PathBuf>, LogError> {
        self.append_at(&self.lock(), &self.end(), texts)
    }

    fn assert_damaged(&self, readable: &[&str], line: u64, cause: &str) {
        let before = self.bytes();
        assert_eq!(self.read().0, readable);
        let error = self.append(&["more"]).unwrap_err().to_string();
        assert!(error.contains(&format!("log.jsonl:{line}")) && error.contains(cause), "{error}");
        assert_eq!(self.bytes(), before);
    }
}

#[test]
fn keys_come_in_a_fixed_order_and_line_separators_are_escaped() {
    let mut batch = drafts(&["a\u{2028}b\u{2029}c\u{85}", "d"]);
    (batch[0].id, batch[1].id) = (Ulid::from(1_u128), Ulid::from(2_u128));
    let envelope = |n| {
        format!(
            r#"{{"v":1,"seq":{n},"id":"0000000000000000000000000{n}","at":"2026-12-25T09:30:00.123Z","by":{{"user":"pat","agent":"test"}},"type":"said","data":"#
        )
    };
    assert_eq!(
        String::from_utf8(encode(0, &batch).unwrap()).unwrap(),
        format!(
            "{}\"a\\u2028b\\u2029c\\u0085\",\"more\":true}}\n{}\"d\"}}\n",
            envelope(1),
            envelope(2)
        )
    );
}

#[test]
fn a_log_cut_at_any_byte_keeps_its_whole_batches_and_goes_on() {
    let batches: [&[&str]; 3] = [&["é"], &["日本", "two"], &["end"]];
    let fixture = Fixture::with(&batches);
    let whole = fixture.bytes();
    let newlines: Vec<usize> = memchr::memchr_iter(b'\n', &whole).collect();
    let batch_ends = [newlines[0], newlines[2], newlines[3]];
    for cut in 0..=whole.len() {
        fixture.write(&whole[..cut]);
        let survivors = batch_ends.iter().filter(|end| **end <= cut).count();
        let mut expected = batches[..survivors].concat();
        assert_eq!(fixture.read().0, expected, "cut at {cut}");

        let salvaged = fixture.append(&["after"]).unwrap();
        expected.push("after");
        let (texts, ending) = fixture.read();
        assert_eq!(texts, expected, "cut at {cut}");
        assert_eq!(ending, Ending::Clean);

        let kept = survivors.checked_sub(1).map_or(0, |last| (batch_ends[last] + 1).min(cut));
        let set_aside = salvaged.iter().flat_map(|path| fs::read(path).unwrap());
        assert_eq!(set_aside.collect::<Vec<_>>(), &whole[kept..cut], "cut at {cut}");
        salvaged.into_iter().for_each(|path| fs::remove_file(path).unwrap());
    }
}

#[test]
fn a_zeroed_tail_is_set_aside() {
    let fixture = Fixture::with(&[&["one"]]);
    fixture.edit_lines(|lines| lines.extend([b"\0\0\0\"}\n".to_vec(), vec![0; 4096]]));
    assert!(fixture.append(&["two"]).unwrap().is_some());
    assert_eq!(fixture.read(), (vec!["one".into(), "two".into()], Ending::Clean));
}

#[test]
fn damage_further_in_names_its_line_and_changes_nothing() {
    let cases: [(&[u8], &str); 4] = [
        (b"\0\0\0\0\n", "NUL bytes"),
        (b"{\"text\":\"\xe6\x97\n", "not UTF-8"),
        (b"<<<<<<< HEAD\n", "conflict marker"),
        (b"", "event 3 stands where event 2 should"),
    ];
    for (line, cause) in cases {
        let fixture = Fixture::with(&[&["one"], &["two"], &["three"]]);
        fixture.edit_lines(|lines| lines[1] = line.to_vec());
        fixture.assert_damaged(&["one"], 2, cause);
    }
}

#[test]
fn several_spoiled_last_lines_are_damage_and_not_a_torn_tail() {
    let fixture = Fixture::with(&[&["one"], &["two"], &["three"]]);
    fixture.edit_lines(|lines| lines[1..].iter_mut().for_each(|line| line[0] = b'x'));
    fixture.assert_damaged(&["one"], 2, "not a whole event");
}

#[test]
fn a_later_envelope_is_never_mistaken_for_a_torn_tail() {
    let fixture = Fixture::with(&[&["one"]]);
    fixture.edit_lines(|lines| lines.push(b"{\"v\":2,\"shape\":\"new\"}\n".to_vec()));
    fixture.assert_damaged(&["one"], 2, "Upgrade roundtable");
}

#[test]
fn reads_a_bom_crlf_and_blank_lines() {
    let fixture = Fixture::with(&[&["one"], &["two"]]);
    let text = String::from_utf8(fixture.bytes()).unwrap().replace('\n', " \r\n\r\n");
    fixture.write(format!("\u{feff}{text}").as_bytes());
    assert_eq!(fixture.append(&["three"]).unwrap(), None);
    assert_eq!(fixture.read().0, ["one", "two", "three"]);
}

#[test]
fn a_cursor_yields_only_what_is_new() {
    let fixture = Fixture::with(&[&["one"]]);
    fixture.write(fixture.bytes().trim_ascii_end());
    let mut cursor = fixture.end();
    fixture.append(&["two"]).unwrap();
    assert_eq!(fixture.read_from(&mut cursor), (vec!["two".into()], Some(Ending::Clean)));
}

#[test]
fn a_cursor_notices_a_replaced_shortened_or_converted_file() {
    let other = Fixture::with(&[&["uno"], &["dos"], &["tres"]]).bytes();
    let edits: [&dyn Fn(Vec<u8>) -> Vec<u8>; 3] =
        [&|_| other.clone(), &|bytes| bytes[..bytes.len() / 2].to_vec(), &|bytes| {
            String::from_utf8(bytes).unwrap().replace('\n', "\r\n").into_bytes()
        }];
    for edit in edits {
        let fixture = Fixture::with(&[&["one"], &["two"]]);
        let mut cursor = fixture.end();
        fixture.write(&edit(fixture.bytes()));
        assert_eq!(fixture.read_from(&mut cursor), (vec![], None));
    }
}

#[test]
fn an_append_at_a_stale_position_is_refused() {
    let fixture = Fixture::with(&[&["one"]]);
    let stale = fixture.end();
    fixture.append(&["two"]).unwrap();
    let result = fixture.append_at(&fixture.lock(), &stale, &["also two"]);
    assert!(matches!(result, Err(LogError::Moved(_))));
}

#[test]
fn the_lock_is_on_the_log_where_git_clean_cannot_take_it() {
    let fixture = Fixture::with(&[&["one"]]);
    let lock = fixture.lock();
    assert!(Lock::is_held(fixture.log.file()));
    fixture.append_at(&lock, &fixture.end(), &["two"]).unwrap();
}

#[test]
fn an_append_under_the_lock_of_a_replaced_log_is_refused() {
    let fixture = Fixture::with(&[&["one"]]);
    let lock = fixture.lock();
    fixture.log.file().replace(&fixture.bytes(), Durability::Buffered).unwrap();
    let result = fixture.append_at(&lock, &fixture.end(), &["two"]);
    assert!(matches!(result, Err(LogError::Moved(_))));
}

#[test]
fn a_lock_excludes_others_until_it_is_dropped() {
    let fixture = Fixture::with(&[]);
    let path = fixture.root.join("local/drive");
    let held = Lock::acquire(&path, Duration::ZERO).unwrap();
    assert!(Lock::is_held(&path));
    assert!(Lock::acquire(&path, Duration::ZERO).unwrap().is_none());
    drop(held);
    assert!(!Lock::is_held(&path));
}
