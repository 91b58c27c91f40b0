//! The source tree is the architecture: imports point down, and only formats know of formats.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::*;

/// Each module, the lowest first, with those that it may name. `..` stands for all before it.
const MODULES: &[(&str, &str)] = &[
    ("base", ""),
    ("os", "base"),
    ("model", "base"),
    ("token", "base"),
    ("collection", "base"),
    ("session", "base model"),
    ("workspace", "base model"),
    ("table", "base model session"),
    ("trigger", "base model session"),
    ("command", "base"),
    ("eval", "base model session"),
    ("log", "base os"),
    ("layout", ".."),
    ("setup", "base os model session layout"),
    ("child", "base os model setup"),
    ("approval", "base os model session log layout setup child"),
    ("provider", "base os model layout setup child"),
    ("database", "base setup"),
    ("toolbox", "base os model layout setup child provider database"),
    ("persona", "base os model session setup approval"),
    ("projection", "base os model session workspace log layout"),
    ("engine", ".."),
    ("projects", ".."),
    ("report", ".."),
    ("mcp", ".."),
    ("web", ".."),
    ("cli", ".."),
    ("api", ".."),
    ("fuzzing", ".."),
    ("simulation", ".."),
];

/// The files and parts of the engine, each of which may name those before it.
const ENGINE: &[&str] = &[
    "error",
    "caller",
    "admit",
    "runtime",
    "logs",
    "access",
    "workspace",
    "inboxes",
    "tickets",
    "notes",
    "commands",
    "connections",
    "spending",
    "effects",
    "seating",
    "sessions",
    "findings",
    "runs",
    "evals",
    "triggers",
    "requests",
    "upkeep",
];

/// A source file, without its comments and its tests.
struct Source {
    /// Such as `["engine", "runs", "run"]`.
    module: Vec<String>,
    code: String,
}

impl Source {
    fn new(path: &str, text: &str) -> Self {
        let path = path.trim_end_matches(".rs").trim_end_matches("/mod");
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = product.lines().filter(|line| !line.trim_start().starts_with("//"));
        Self {
            module: path.split('/').map(String::from).collect(),
            code: lines.collect::<Vec<_>>().join("\n").replace("pub(in crate::engine)", ""),
        }
    }

    fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut all = Vec::new();
        for (path, text) in Sandbox::files(&root) {
            let path =
                path.strip_prefix(&root).unwrap_or(&path).to_str().unwrap().replace('\\', "/");
            let is_root = ["lib.rs", "main.rs"].contains(&path.as_str());
            if path.ends_with(".rs") && !path.ends_with("tests.rs") && !is_root {
                all.push(Self::new(&path, &text));
            }
        }
        all
    }

    /// Every path that starts with `crate::` or `super::`, from the crate's root.
    fn paths(&self) -> Vec<Vec<String>> {
        let starts = self.code.match_indices("crate::").chain(self.code.match_indices("super::"));
        let starts = starts.filter(|(at, _)| !self.code[..*at].ends_with("::"));
        let resolve = |path: Vec<String>| {
            let ups = path.iter().take_while(|name| *name == "super").count();
            match ups {
                0 => path[1..].to_vec(),
                _ => [&self.module[..self.module.len() - ups], &path[ups..]].concat(),
            }
        };
        starts.flat_map(|(at, _)| expand(&mut &self.code[at..])).map(resolve).collect()
    }
}

/// Takes `a::{b, c::d}` off the front of `text`, and returns `a::b` and `a::c::d`.
fn expand(text: &mut &str) -> Vec<Vec<String>> {
    *text = text.trim_start();
    if let Some(inside) = text.strip_prefix('{') {
        *text = inside;
        let mut paths = Vec::new();
        while !text.trim_start().starts_with('}') {
            paths.extend(expand(text));
            *text = text[text.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        *text = &text.trim_start()[1..];
        return paths;
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let name = vec![text[..end].to_owned()];
    *text = &text[end..];
    let Some(rest) = text.strip_prefix("::") else { return vec![name] };
    *text = rest;
    expand(text).into_iter().map(|tail| [name.clone(), tail].concat()).collect()
}

/// By the name of each type that `engine/mod.rs` exports, the part that it is from.
fn engine_exports() -> BTreeMap<String, String> {
    let exports = include_str!("../../src/engine/mod.rs").split("\npub use ").skip(1);
    let paths = exports.flat_map(|mut export| expand(&mut export));
    paths.map(|path| (path.last().unwrap().clone(), path[0].clone())).collect()
}

fn forbidden_imports(source: &Source) -> BTreeSet<String> {
    let exports = engine_exports();
    let rank = |name: &str| MODULES.iter().position(|(known, _)| *known == name);
    let part_rank = |name: &String| {
        let part = exports.get(name).unwrap_or(name);
        ENGINE.iter().position(|known| known == part)
    };
    let own = rank(&source.module[0]).expect("every module needs a row in MODULES");
    let is_allowed = |path: &Vec<String>| match (&source.module[..], &path[..]) {
        ([engine, part, ..], [same, named, ..]) if engine == "engine" && same == engine => {
            let own = part_rank(part).expect("every part needs a place in ENGINE");
            part_rank(named).is_some_and(|named| named <= own)
        }
        _ => rank(&path[0]).is_some_and(|named| {
            let mut listed = MODULES[own].1.split(' ');
            named == own || (named < own && listed.any(|name| name == ".." || name == path[0]))
        }),
    };
    let forbidden = source.paths().into_iter().filter(|path| !is_allowed(path));
    forbidden
        .map(|path| format!("{} names {}", source.module.join("::"), path.join("::")))
        .collect()
}

#[test]
fn imports_point_down() {
    let sources = Source::all();
    assert!(sources.len() > MODULES.len());
    let forbidden: Vec<String> = sources.iter().flat_map(forbidden_imports).collect();
    assert_eq!(forbidden, [""; 0]);
}

#[test]
fn an_import_that_points_up_is_found_however_it_is_written() {
    for (path, code) in [
        ("base/time.rs", "use crate::os::now;"),
        ("base/time.rs", "fn now() { crate::os::now() }"),
        ("session/mod.rs", "use crate::{base::{text, time}, os};"),
        ("session/format/mod.rs", "use super::super::engine::Caller;"),
        ("engine/sessions/fork.rs", "use crate::engine::runs::Runs;"),
        ("engine/sessions/fork.rs", "use crate::engine::{Caller, Run};"),
        ("engine/tickets.rs", "use super::Engine;"),
    ] {
        assert_eq!(forbidden_imports(&Source::new(path, code)).len(), 1, "{path}: {code}");
    }
}

#[test]
fn only_the_formats_name_a_format() {
    let mut found = Vec::new();
    for Source { module, code } in Source::all() {
        let module = module.join("::");
        let names_one = code.match_indices("Format::").any(|(at, name)| {
            !code[..at].ends_with(char::is_alphabetic)
                && code[at + name.len()..].starts_with(char::is_uppercase)
        });
        if names_one && module != "session::format" && !module.starts_with("simulation") {
            found.push(module);
        }
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn every_file_says_what_its_job_is() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (path, text) in Sandbox::files(&root) {
        if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("main.rs") {
            assert!(text.starts_with("//! "), "{path:?}");
        }
    }
}

#[test]
fn a_dropped_result_has_its_reason_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (path, text) in Sandbox::files(&root) {
        if path.starts_with(root.join("simulation")) {
            continue;
        }
        let lines: Vec<&str> =
            text.lines().map(str::trim).filter(|it| !it.starts_with("#[")).collect();
        for pair in lines.windows(2).filter(|pair| pair[1].starts_with("let _ =")) {
            // Writing to a string cannot fail.
            let is_evident = pair[0].starts_with("//") || pair[1].starts_with("let _ = write");
            assert!(is_evident, "{path:?}: trace the error of `{}`, or say why not", pair[1]);
        }
    }
}
