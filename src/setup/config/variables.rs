//! The names of the variables that are read, so that one which is misspelt can be pointed out.

use super::Env;
use crate::base::text;
use crate::model::Provider;

const PREFIX: &str = "ROUNDTABLE_";
/// Without their prefix. A test holds the source to this list.
const OWN: &[&str] = &[
    "ACTIVE",
    "AGENT",
    "AGENTS_DIR",
    "ALLOWED_BASE_URLS",
    "ALLOWED_HOSTS",
    "ASK_BEFORE_AGENT_SPAWN",
    "ASK_BEFORE_TEST_TOOLS",
    "BROWSER_ACCESS",
    "BUDGET_USD",
    "CALL",
    "CLAUDE_PATH",
    "CODEX_PATH",
    "CONFIG_FILE",
    "DEFAULT_AGENTS",
    "DETACHED",
    "EFFORT",
    "ENV_FILE",
    "EXTRA_PATH",
    "FLOOR_TIMEOUT_MS",
    "GEMINI_PATH",
    "GH_PATH",
    "HUB_COMMANDS",
    "HUB_TRIGGERS",
    "IDLE_TIMEOUT_MS",
    "INTER_AGENT_MESSAGING",
    "JOB",
    "LLM_TIMEOUT_MS",
    "LOG",
    "MAX_LIVE_THROWAWAY_AGENTS",
    "MAX_TOOL_STEPS",
    "MAX_TOKENS",
    "NOTIFY_URL",
    "OLLAMA_NUM_CTX",
    "PRICES_FILE",
    "PROJECT_ROLES_DIR",
    "PROVIDER",
    "REMOTE_CLIS",
    "ROLES_DIR",
    "SCOPE",
    "SEAT_TOOLS",
    "STORE_DIR",
    "TOOLSETS",
    "USER",
    "WAKE",
    "WAKES_PER_HOUR",
];
/// Those of [`OWN`] that roundtable sets for its children, and no user should.
const INTERNAL: &[&str] = &["ACTIVE", "CALL", "DETACHED", "JOB"];
/// The project's own tests read these.
const TEST_PREFIX: &str = "ROUNDTABLE_LIVE_";

fn known() -> Vec<String> {
    let of_provider = |provider: &Provider| {
        provider.url_variables().into_iter().chain([provider.model_variable()])
    };
    let own = OWN.iter().map(|name| format!("{PREFIX}{name}"));
    own.chain(Provider::key_variables().map(Into::into))
        .chain(Provider::ALL.iter().flat_map(of_provider))
        .collect()
}

/// A name from the `.env` file, in capitals if it is one of ours.
pub(super) fn as_read(name: String) -> String {
    let capitals = name.to_ascii_uppercase();
    if capitals != name && known().contains(&capitals) { capitals } else { name }
}

/// A warning for each variable that seems meant for us, and that nothing reads. `in_use` are
/// those that the user's own endpoints name.
pub(super) fn misspelt(env: &Env, in_use: impl Fn(&str) -> bool) -> Vec<String> {
    let is_ours = |name: &str| name.to_ascii_uppercase().starts_with(PREFIX);
    let is_read = |name: &str| {
        name.strip_prefix(PREFIX).is_some_and(|rest| OWN.contains(&rest))
            || name.starts_with(TEST_PREFIX)
    };
    let suspects = env.names().filter(|name| is_ours(name) || env.is_from_file(name));
    let suspects: Vec<&str> = suspects.filter(|name| !is_read(name) && !in_use(name)).collect();
    let known = if suspects.is_empty() { Vec::new() } else { known() };
    let warning = |name: &str| {
        let meant = nearest(name, &known).filter(|meant| env.get(meant).is_none());
        let advice = match meant {
            Some(meant) => format!("Did you mean {meant}?"),
            None if is_ours(name) => "`roundtable capabilities variables` lists them.".into(),
            None => return None,
        };
        Some(format!("{name} is ignored: it is no variable of roundtable's. {advice}"))
    };
    suspects
        .into_iter()
        .filter(|name| !known.iter().any(|it| it == name))
        .filter_map(warning)
        .collect()
}

/// One that has a letter or two changed, or else a word more.
fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a str> {
    const MOST_CHANGES: usize = 2;
    let name = name.to_ascii_uppercase();
    let is_internal = |it: &str| it.strip_prefix(PREFIX).is_some_and(|it| INTERNAL.contains(&it));
    let known = || known.iter().map(String::as_str).filter(|it| !is_internal(it));
    let retyped = text::near_names(&name, known()).first().copied();
    let has_its_words = |longer: &&str| {
        name.contains('_')
            && name.split('_').all(|word| longer.split('_').any(|it| it == word))
            && longer.split('_').next() == name.split('_').next()
    };
    let mut fuller = known().filter(has_its_words);
    retyped
        .filter(|near| strsim::osa_distance(&name, near) <= MOST_CHANGES)
        .or(fuller.next().filter(|_| fuller.next().is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_what_was_meant_and_leaves_other_programs_variables_alone() {
        for (name, meant) in [
            ("ROUNDTABLE_BUDGET", Some("ROUNDTABLE_BUDGET_USD")),
            ("roundtable_scope", Some("ROUNDTABLE_SCOPE")),
            ("ANTROPIC_API_KEY", Some("ANTHROPIC_API_KEY")),
            ("MISTRAL_KEY", Some("MISTRAL_API_KEY")),
            ("STRIPE_API_KEY", None),
            ("roundtable_jobs", None),
            ("API_KEY", None),
        ] {
            assert_eq!(nearest(name, &known()), meant, "{name}");
        }
    }

    #[test]
    fn the_path_of_each_cli_is_known() {
        let named =
            |cli: Provider| (format!("ROUNDTABLE_{}_PATH", cli.name().to_uppercase()), "/a");
        assert_eq!(misspelt(&Provider::CLIS.map(named).into_iter().collect(), |_| false), [""; 0]);
    }

    #[test]
    fn every_variable_in_the_source_is_known() {
        let source = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
        let files = source.into_iter().flatten().filter(|it| it.file_name() != "variables.rs");
        let source: String = files.flat_map(|file| std::fs::read_to_string(file.path())).collect();
        let is_name = |text: &&str| {
            text.starts_with(PREFIX) && text.chars().all(|c| c.is_ascii_uppercase() || c == '_')
        };
        let env: Env = source.split('"').filter(is_name).map(|name| (name, "1")).collect();
        assert!(env.get("ROUNDTABLE_SCOPE").is_some());
        assert_eq!(misspelt(&env, |_| false), [""; 0]);
    }
}
