//! The manual, compiled in, and searched by section.

use crate::base::words;

macro_rules! pages {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../docs/", $name)))),*] };
}

pub const PAGES: &[(&str, &str)] = pages![
    "architecture.md",
    "cli.md",
    "commands.md",
    "configuration.md",
    "connections.md",
    "costs.md",
    "eval.md",
    "files.md",
    "git.md",
    "glossary.md",
    "history.md",
    "hub.md",
    "meetings.md",
    "models.md",
    "panels.md",
    "performance.md",
    "personas.md",
    "providers.md",
    "reliability.md",
    "review.md",
    "seat-tools.md",
    "security.md",
    "setup.md",
    "signals.md",
    "store.md",
    "tables.md",
    "teams.md",
    "tool-reference.md",
    "tools.md",
    "triggers.md",
    "tutorial.md",
    "workbench.md",
    "workspace.md",
];

const REFERENCE: &str = "tool-reference.md";

pub struct Section {
    pub page: &'static str,
    pub heading: &'static str,
    pub text: &'static str,
}

fn sections(page: &'static str, text: &'static str) -> Vec<Section> {
    let (mut starts, mut offset, mut is_code) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        is_code ^= line.starts_with("```");
        if line.starts_with('#') && !is_code {
            starts.push(offset);
        }
        offset += line.len();
    }
    starts.push(text.len());
    let texts = starts.windows(2).map(|pair| text[pair[0]..pair[1]].trim());
    texts
        .map(|text| Section {
            page,
            heading: text.lines().next().unwrap_or("").trim_start_matches(['#', ' ']),
            text,
        })
        .collect()
}

/// The reference has one for each tool, so only its title is given.
pub fn headings(page: &'static str, text: &'static str) -> Vec<&'static str> {
    sections(page, text)
        .iter()
        .map(|it| it.heading)
        .take(if page == REFERENCE { 1 } else { usize::MAX })
        .collect()
}

/// The sections with any word of the query, the best first. A word in a heading counts thrice, and
/// a heading that is the query goes before all.
pub fn search(query: &str) -> Vec<Section> {
    let all: Vec<Section> = PAGES.iter().flat_map(|(page, text)| sections(page, text)).collect();
    let texts: Vec<String> =
        all.iter().map(|it| format!("{0} {0} {1}", it.heading, it.text)).collect();
    let words = words::parse_query(query);
    let hits: Vec<_> = texts.iter().map(|text| words::Hits::in_text(text, &words)).collect();
    let mut ranked: Vec<_> =
        words::scores(&hits).into_iter().zip(all).filter(|(score, _)| *score > 0.0).collect();
    // The caller has the tools' own descriptions already.
    let tier =
        |it: &Section| (it.page == REFERENCE, !it.heading.eq_ignore_ascii_case(query.trim()));
    ranked.sort_by(|a, b| tier(&a.1).cmp(&tier(&b.1)).then(b.0.total_cmp(&a.0)));
    ranked.into_iter().map(|(_, section)| section).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_section_is_found_first_by_its_heading() {
        for heading in ["Variables", "Limits", "Signals"] {
            assert_eq!(super::search(&heading.to_lowercase())[0].heading, heading);
        }
    }

    #[test]
    fn every_page_is_compiled_in() {
        let folder = camino::Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
        let mut pages: Vec<String> = crate::os::disk::files_in(&folder)
            .unwrap()
            .into_iter()
            .filter(|name| name.ends_with(".md"))
            .collect();
        pages.sort();
        assert_eq!(pages, super::PAGES.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    }
}
