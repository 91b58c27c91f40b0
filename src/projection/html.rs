//! A session as one HTML file that needs nothing else, runs nothing and loads nothing.

use std::fmt::Write;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::transcript;
use crate::base::text;
use crate::model::{Media, MediaKind};
use crate::session::event::ContextFile;
use crate::session::{Entry, Message, Origin, Session};

const STYLE: &str = include_str!("export.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const SEAT_COLOURS: usize = 6;

/// `sections`, each a heading and its text, come before all that was said.
pub fn render(
    session: &Session,
    sections: &[(String, String)],
    load: &dyn Fn(&Media) -> Option<Media>,
) -> String {
    let embedded = |media: &Media| {
        folded(
            &media.name,
            &load(media).map_or("<p>It is missing from the store.</p>".into(), |it| embed(&it)),
        )
    };
    let attached = |file: &ContextFile| {
        file.media.as_ref().map_or_else(
            || folded(&file.path, &format!("<pre>{}</pre>", escape(&file.text))),
            embedded,
        )
    };
    let overview = &session.overview;
    let title = text::one_line(overview.title.as_ref().unwrap_or(&session.topic), 200);
    let mut facts = vec![
        overview.started_at.to_minute(),
        text::counted(overview.messages, "message"),
        overview.status().name().into(),
    ];
    if overview.spend.calls > 0 {
        facts.push(format!("cost {}", overview.spend));
    }
    facts.extend(overview.parent.map(|parent| format!("forked from {}", parent.id)));
    let seat = |(index, seat): (usize, &crate::session::Seated)| {
        format!(
            "<li class=\"seat{}\"><b>{}</b> {}</li>",
            index % SEAT_COLOURS,
            escape(&seat.name),
            escape(&seat.target.to_string())
        )
    };
    let mut body = format!(
        "<header><p class=\"kind\">{}</p><h1>{}</h1><p class=\"facts\">{}</p><ul \
         class=\"seats\">{}</ul></header>\n",
        overview.id.kind.noun(),
        escape(&title),
        escape(&facts.join(" · ")),
        overview.seats.iter().enumerate().map(seat).collect::<String>(),
    );
    for (heading, text) in sections {
        let _ = writeln!(body, "<h2>{}</h2>{}", escape(heading), markdown(text));
    }
    if title != session.topic && !overview.format.facts().topic_is_a_message {
        body += &folded("Topic", &markdown(&session.topic));
    }
    if !session.context.is_empty() {
        body += &folded("Context", &markdown(&session.context));
    }
    for file in &session.files {
        body += &attached(file);
    }
    for entry in &session.timeline {
        if let Entry::Step(index) = entry {
            let step = &session.steps.taken[*index];
            body.extend(step.section.iter().map(|name| format!("<h2>{name}</h2>\n")));
            let results = step.answers.iter().flatten().map(|it| {
                format!(
                    "<pre>{}</pre>{}",
                    escape(&it.result.text),
                    String::from_iter(it.result.media.iter().map(embedded))
                )
            });
            body +=
                &folded(&transcript::notes(session, entry).concat(), &String::from_iter(results));
            continue;
        }
        if let Entry::Message(index) = entry {
            body += &message(&session.messages[*index]);
            if let Origin::Question(question) = &session.messages[*index].origin {
                body.extend(question.media.iter().map(embedded));
            }
            for file in &session.messages[*index].files {
                body += &attached(file);
            }
        }
        for note in transcript::notes(session, entry) {
            let _ = writeln!(body, "<p class=\"note\">{}</p>", escape(&note));
        }
        body.extend(
            transcript::persona_diff(session, entry)
                .map(|diff| folded("What changed", &format!("<pre>{}</pre>", escape(&diff)))),
        );
    }
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>{}</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n<main>\n{body}</main>\n\
         <footer>{} · exported by roundtable</footer>\n</body>\n</html>\n",
        escape(&title),
        overview.id
    )
}

fn message(message: &Message) -> String {
    let section =
        transcript::section(message).map(|name| format!("<h2>{name}</h2>\n")).unwrap_or_default();
    let turn = message.turn();
    let class =
        turn.map_or("aside".into(), |turn| format!("seat{}", turn.asked.seat % SEAT_COLOURS));
    let initial: String = message
        .speaker
        .chars()
        .find(|c| c.is_alphanumeric())
        .into_iter()
        .flat_map(char::to_uppercase)
        .collect();
    format!(
        "{section}<article class=\"{class}\"><span class=\"badge\" aria-hidden=\"true\">{initial}</span>\
         <h3>{} <small>{}</small> <time datetime=\"{}\">{}</time></h3>\n<div class=\"text\" dir=\"auto\">{}</div></article>\n",
        escape(&transcript::heading(message)),
        escape(turn.map_or("", |turn| &turn.asked.target.model)),
        message.at,
        message.at.to_minute(),
        markdown(message.text()),
    )
}

fn embed(media: &Media) -> String {
    let (name, url) = (escape(&media.name), media.data_url());
    match media.kind {
        MediaKind::Pdf => format!("<p><a download=\"{name}\" href=\"{url}\">Save {name}</a></p>"),
        _ => format!("<img alt=\"{name}\" src=\"{url}\">"),
    }
}

fn folded(label: &str, html: &str) -> String {
    format!(
        "<details><summary>{}</summary><div class=\"text\">{html}</div></details>\n",
        escape(label)
    )
}

pub fn escape(text: &str) -> String {
    text::printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// Renders untrusted Markdown. Raw HTML shows as text, links go only to the web or to mail,
/// images are not loaded, and headings rank below the speaker's.
pub fn markdown(text: &str) -> String {
    let text = text::printable(text);
    if text::is_dense_markup(&text) {
        return format!("<pre>{}</pre>", escape(&text));
    }
    let is_safe = |url: &str| {
        ["https://", "http://", "mailto:"]
            .iter()
            .any(|scheme| url.to_ascii_lowercase().starts_with(scheme))
    };
    let lowered =
        |level| if level <= HeadingLevel::H2 { HeadingLevel::H4 } else { HeadingLevel::H5 };
    // For each link or image that is open, whether it was kept as a link.
    let mut kept: Vec<bool> = Vec::new();
    let events = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
        .filter_map(|event| match event {
            Event::Html(raw) | Event::InlineHtml(raw) => Some(Event::Text(raw)),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
            Event::SoftBreak => Some(Event::HardBreak),
            Event::Start(Tag::Heading { level, .. }) => Some(Event::Start(Tag::Heading {
                level: lowered(level),
                id: None,
                classes: Vec::new(),
                attrs: Vec::new(),
            })),
            Event::End(TagEnd::Heading(level)) => Some(Event::End(TagEnd::Heading(lowered(level)))),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let keep = is_safe(&dest_url) && !kept.contains(&true);
                kept.push(keep);
                keep.then(|| {
                    Event::InlineHtml(
                        format!("<a href=\"{}\" rel=\"noreferrer nofollow\">", escape(&dest_url))
                            .into(),
                    )
                })
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                (kept.pop() == Some(true)).then(|| Event::InlineHtml("</a>".into()))
            }
            other => Some(other),
        });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    // The dashboard's policy allows no `style`. A text's own `<` is escaped, so only cells match.
    html.replace("<th style=\"text-align: ", "<th class=\"align-")
        .replace("<td style=\"text-align: ", "<td class=\"align-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        for (text, html) in [
            (
                "|a|\n|-:|",
                "<table><thead><tr><th class=\"align-right\">a</th></tr></thead><tbody>\n</tbody></table>\n",
            ),
            ("<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>\n"),
            ("a <img src=x onerror=y> b", "<p>a &lt;img src=x onerror=y&gt; b</p>\n"),
            ("[go](JavaScript:alert(1)) ![x](data:image/png,1)", "<p>go x</p>\n"),
            (
                "![pic](https://a.example/\"x)",
                "<p><a href=\"https://a.example/&quot;x\" rel=\"noreferrer nofollow\">pic</a></p>\n",
            ),
            (
                "### cfo\n**bold** `<b>`",
                "<h5>cfo</h5>\n<p><strong>bold</strong> <code>&lt;b&gt;</code></p>\n",
            ),
        ] {
            assert_eq!(markdown(text), html);
        }
    }
}
