//! How a seat is written, and which provider and model it ends up with.

use super::{Names, ORCHESTRATOR};
use crate::base::limits;
use crate::base::limits::OverLimit;
use crate::model::registry::CLI_DEFAULT_MODEL;
use crate::model::{Provider, Target, Tuning, UnknownProvider, is_claude_alias};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SeatError {
    #[error(
        "`{0}` is not a seat. Write persona[@provider[:model]], such as `cfo@ollama:qwen3:14b`."
    )]
    Malformed(String),
    #[error(
        "`{0}` does not move a seat. Write name=provider[:model], such as `cfo=ollama:qwen3:14b`."
    )]
    MalformedMove(String),
    #[error(transparent)]
    Provider(#[from] UnknownProvider),
    #[error(transparent)]
    TooLong(#[from] OverLimit),
}

/// A provider and a model, either of which may be left open.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice {
    pub provider: Option<Provider>,
    pub model: Option<String>,
    /// From the alias that it was named by, or from the call.
    pub tuning: Tuning,
}

impl Choice {
    /// With its default model.
    pub fn on(provider: Provider) -> Self {
        Self { provider: Some(provider), ..Self::default() }
    }

    /// Fills what is open from `weaker`. A model chosen for one provider never goes to another.
    pub fn or(self, weaker: &Self) -> Self {
        let provider = self.provider.or(weaker.provider);
        let fits = weaker.provider.is_none() || weaker.provider == provider;
        let model = match self.model {
            None if fits => weaker.model.clone(),
            own => own,
        };
        Self { provider, model, ..self }
    }

    /// A bare `sonnet` is for the seats that Claude can fill.
    fn means_claude(&self) -> bool {
        self.provider.is_none() && self.model.as_deref().is_some_and(is_claude_alias)
    }

    /// The precedence of seat, call, frontmatter and default. Agent files written for Claude
    /// Code say `model: sonnet`, which means nothing anywhere else.
    pub fn resolve(
        self,
        call: &Self,
        frontmatter: &Self,
        default: Provider,
    ) -> (Provider, Option<String>) {
        let own_provider = self.provider.or(frontmatter.provider);
        let is_foreign =
            call.means_claude() && own_provider.is_some_and(|own| !own.row().serves_claude);
        let asked = if is_foreign { self } else { self.or(call) };
        let provider = asked.provider.or(frontmatter.provider).unwrap_or(default);
        let applies = |model: &String| {
            provider.row().serves_claude
                || !(is_claude_alias(model)
                    || (model.starts_with("claude-") && frontmatter.provider.is_none()))
        };
        let frontmatter =
            Self { model: frontmatter.model.clone().filter(applies), ..frontmatter.clone() };
        (provider, asked.or(&frontmatter).model)
    }
}

/// `persona[@provider[:model]]`.
#[derive(Debug, Clone, PartialEq)]
pub struct SeatSpec {
    pub persona: String,
    pub choice: Choice,
}

impl SeatSpec {
    pub fn live(name: &str) -> Self {
        Self { persona: name.into(), choice: Choice::on(Provider::LIVE) }
    }

    pub fn is_live(&self) -> bool {
        self.choice.provider == Some(Provider::LIVE)
    }

    pub fn parse(text: &str, names: &Names) -> Result<Self, SeatError> {
        limits::NAME.check("A seat's name", text.len())?;
        let text = text.trim();
        let live = text
            .rsplit_once('@')
            .filter(|(_, rest)| rest.eq_ignore_ascii_case(Provider::LIVE.name()));
        let live = live.map(|(name, _)| name.trim().trim_start_matches('@').trim());
        if let Some(name) = live.filter(|name| !name.is_empty() && !text.contains(char::is_control))
        {
            return Ok(Self::live(name));
        }
        // Paths and model names may hold `@` too: the one that counts has a provider after it.
        let mut splits = text.match_indices('@').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let found =
            splits.clone().find_map(|(persona, rest)| Some((persona, names.choice(rest).ok()?)));
        let is_path = [".md", ".markdown", ".txt"].iter().any(|ending| text.ends_with(ending));
        let (persona, choice) = match (found, splits.next()) {
            (Some(found), _) => found,
            // Hosts write a mention of an agent as `@cfo`.
            (None, Some(("", name))) if !name.contains('@') => (name, Choice::default()),
            // A bare model, whose own name has one.
            (None, Some(_)) if names.choice(text).is_ok() => (text, Choice::default()),
            (None, Some((persona, rest))) if !is_path => (persona, names.choice(rest)?),
            (None, _) => (text, Choice::default()),
        };
        if persona.trim().is_empty() || text.contains(char::is_control) {
            return Err(SeatError::Malformed(crate::base::text::one_line(text, 80)));
        }
        Ok(Self { persona: persona.trim().to_owned(), choice })
    }
}

/// `name=provider[:model]`, or `name=` and a whole seat.
#[derive(Debug, Clone, PartialEq)]
pub struct SeatMove {
    pub seat: String,
    pub persona: Option<String>,
    pub choice: Choice,
}

impl SeatMove {
    pub fn parse(text: &str, names: &Names) -> Result<Self, SeatError> {
        limits::NAME.check("A seat's name", text.len())?;
        let malformed = || SeatError::MalformedMove(crate::base::text::one_line(text, 80));
        let (seat, spec) = text.split_once('=').ok_or_else(malformed)?;
        let (seat, spec) = (seat.trim().to_owned(), spec.trim());
        if seat.is_empty() || spec.is_empty() || spec.contains(char::is_control) {
            return Err(malformed());
        }
        match names.choice(spec.trim_start_matches('@')) {
            Ok(choice) => Ok(Self { seat, persona: None, choice }),
            Err(unknown)
                if spec.starts_with('@') || (spec.contains(':') && !spec.contains(['@', '\\'])) =>
            {
                Err(unknown.into())
            }
            Err(_) => {
                let SeatSpec { persona, choice } = SeatSpec::parse(spec, names)?;
                Ok(Self { seat, persona: Some(persona), choice })
            }
        }
    }
}

/// A panel's result has `meta` beside the seats' names.
const RESERVED: [&str; 3] = [ORCHESTRATOR, super::RECORD, "meta"];

/// `planner` from `builtin:planner`, `team/subagent-planner` or `planner/AGENT`.
pub fn short_name(stem: &str) -> &str {
    let last =
        stem.strip_suffix("/AGENT").unwrap_or(stem).rsplit([':', '/']).next().unwrap_or(stem);
    last.strip_prefix("subagent-").unwrap_or(last)
}

/// Numbers the repeats: `cfo`, `cfo-2`. Case tells no two apart, since `NEXT:` ignores it.
pub fn unique_names(wanted: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in wanted {
        let mut candidate = name.clone();
        let mut number = 1;
        while RESERVED.iter().any(|word| word.eq_ignore_ascii_case(&candidate))
            || names.iter().any(|taken| taken.to_lowercase() == candidate.to_lowercase())
            || (number > 1 && wanted.contains(&candidate))
        {
            number += 1;
            candidate = format!("{name}-{number}");
        }
        names.push(candidate);
    }
    names
}

/// Whether a seat is `persona`, or a numbered repeat of it.
pub fn is_named_after(seat: &str, persona: &str) -> bool {
    let repeated = seat.rsplit_once('-').filter(|(_, number)| number.parse::<u8>().is_ok());
    [Some(seat), repeated.map(|(name, _)| name)]
        .into_iter()
        .flatten()
        .any(|name| name.to_lowercase() == persona.to_lowercase())
}

/// What a seat with no persona is called: its model, without any vendor before it.
pub fn name_for_model(target: &Target) -> String {
    if [CLI_DEFAULT_MODEL, "default"].contains(&target.model.as_str()) {
        return target.provider.name().into();
    }
    let model = target.model_as_named().trim_end_matches('/');
    // These would end the name in `NEXT:` or in a move.
    model.rsplit('/').next().unwrap_or(model).replace([',', '=', '@', ' '], "-")
}

#[cfg(test)]
mod tests {

    use super::*;

    const TOGETHER: Provider = Provider::named("together");

    fn choice(provider: Option<Provider>, model: Option<&str>) -> Choice {
        Choice { provider, model: model.map(Into::into), ..Choice::default() }
    }

    #[test]
    fn parses_seats() {
        for (text, persona, provider, model) in [
            (" cfo ", "cfo", None, None),
            ("@cfo", "cfo", None, None),
            ("cfo@OpenAI", "cfo", Some(Provider::OPENAI), None),
            ("skeptic@ollama:qwen3:14b", "skeptic", Some(Provider::OLLAMA), Some("qwen3:14b")),
            ("pkg/@acme/cfo.md", "pkg/@acme/cfo.md", None, None),
            (
                "a@b/cfo.md@openai_compatible:@cf/x",
                "a@b/cfo.md",
                Some(Provider::OPENAI_COMPATIBLE),
                Some("@cf/x"),
            ),
        ] {
            let expected = SeatSpec { persona: persona.into(), choice: choice(provider, model) };
            assert_eq!(SeatSpec::parse(text, &Names::default()), Ok(expected));
        }
        assert!(matches!(
            SeatSpec::parse("cfo@gpt", &Names::default()),
            Err(SeatError::Provider(_))
        ));
        for text in ["", "@ollama", "a\nb"] {
            assert!(
                matches!(SeatSpec::parse(text, &Names::default()), Err(SeatError::Malformed(_))),
                "{text}"
            );
        }
    }

    #[test]
    fn parses_moves() {
        for (text, persona) in [
            ("cfo=ollama:a:b", None),
            ("cfo = @ollama:a:b", None),
            ("cfo=cfo@ollama:a:b", Some("cfo")),
        ] {
            let expected = SeatMove {
                seat: "cfo".into(),
                persona: persona.map(Into::into),
                choice: choice(Some(Provider::OLLAMA), Some("a:b")),
            };
            assert_eq!(SeatMove::parse(text, &Names::default()), Ok(expected));
        }
        assert!(matches!(
            SeatMove::parse("cfo=olama:x", &Names::default()),
            Err(SeatError::Provider(_))
        ));
        assert!(matches!(
            SeatMove::parse("ollama", &Names::default()),
            Err(SeatError::MalformedMove(_))
        ));
    }

    #[test]
    fn seat_beats_call_beats_frontmatter_beats_default() {
        let none = || choice(None, None);
        let on = |provider, model| choice(Some(provider), Some(model));
        for (seat, call, frontmatter, provider, model) in [
            (
                on(Provider::OPENAI, "s"),
                on(Provider::OLLAMA, "c"),
                on(TOGETHER, "f"),
                Provider::OPENAI,
                Some("s"),
            ),
            (none(), on(Provider::OLLAMA, "c"), on(TOGETHER, "f"), Provider::OLLAMA, Some("c")),
            (none(), none(), on(TOGETHER, "f"), TOGETHER, Some("f")),
            (none(), none(), none(), Provider::ANTHROPIC, None),
            (
                choice(Some(Provider::OLLAMA), None),
                choice(None, Some("sonnet")),
                none(),
                Provider::OLLAMA,
                None,
            ),
            (
                choice(Some(Provider::OPENAI), None),
                on(Provider::OLLAMA, "c"),
                on(TOGETHER, "f"),
                Provider::OPENAI,
                None,
            ),
            (
                choice(Some(Provider::OLLAMA), None),
                choice(None, Some("c")),
                none(),
                Provider::OLLAMA,
                Some("c"),
            ),
            (none(), none(), choice(None, Some("sonnet")), Provider::ANTHROPIC, Some("sonnet")),
            (
                none(),
                choice(Some(Provider::CLAUDE), None),
                choice(None, Some("Opus")),
                Provider::CLAUDE,
                Some("Opus"),
            ),
            (
                none(),
                choice(Some(Provider::OLLAMA), None),
                choice(None, Some("sonnet")),
                Provider::OLLAMA,
                None,
            ),
            (
                none(),
                choice(Some(Provider::OLLAMA), None),
                choice(None, Some("claude-opus-5")),
                Provider::OLLAMA,
                None,
            ),
            (
                none(),
                none(),
                on(Provider::OPENAI_COMPATIBLE, "claude-opus-5"),
                Provider::OPENAI_COMPATIBLE,
                Some("claude-opus-5"),
            ),
        ] {
            assert_eq!(
                seat.resolve(&call, &frontmatter, Provider::ANTHROPIC),
                (provider, model.map(Into::into))
            );
        }
    }

    #[test]
    fn repeats_are_numbered_around_names_that_exist() {
        let wanted = ["cfo", "cfo", "cfo-2", "ORCHESTRATOR"].map(String::from);
        assert_eq!(unique_names(&wanted), ["cfo", "cfo-3", "cfo-2", "ORCHESTRATOR-2"]);
    }
}
