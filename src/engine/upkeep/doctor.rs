//! Checks the store, the personas and every provider.

use camino::Utf8PathBuf;
use serde::Serialize;

use super::Upkeep;
use crate::base::text;
use crate::engine::{Caller, ModelChoice, Result};
use crate::model::registry::AgentCli;
use crate::model::{ChatMessage, MessageRole, Provider, Tuning};
use crate::persona::documents::DocumentKind;
use crate::provider::Usable;
use crate::session::Choice;
use crate::workspace::settings;

/// Enough for a model that reasons first.
const LIVE_TOKENS: u32 = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Not set up, which is no fault.
    Off,
    Warning,
    Failed,
}

/// One line of `doctor`.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub area: &'static str,
    pub health: Health,
    /// What was found and, unless all is well, its fix.
    pub detail: String,
}

/// How far `doctor` goes with each provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    Free,
    /// One tiny model call.
    Live,
}

impl Upkeep {
    /// Also says whether any provider is usable.
    pub fn doctor(&self, caller: &Caller, probe: Probe) -> (Vec<Check>, bool) {
        let providers =
            self.for_each_provider(|provider| self.check_provider(caller, provider, probe));
        let is_usable = providers.iter().any(|check| check.health == Health::Ok);
        let mut checks = [self.check_store(caller), self.check_files(caller), providers].concat();
        checks.iter_mut().for_each(|check| check.detail = self.config.secrets.scrub(&check.detail));
        (checks, is_usable)
    }

    /// All at once, since some wait for a server or a program.
    pub(super) fn for_each_provider<T: Send>(&self, work: impl Fn(Provider) -> T + Sync) -> Vec<T> {
        std::thread::scope(|scope| {
            let work = &work;
            let threads: Vec<_> =
                self.providers.all().into_iter().map(|it| scope.spawn(move || work(it))).collect();
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    pub(super) fn check_store(&self, caller: &Caller) -> Vec<Check> {
        let (root, quiet) = (self.logs.store().root(), caller.detached());
        let (health, detail) = match self
            .logs
            .store()
            .check_writable()
            .map_err(Into::into)
            .and_then(|()| self.sessions.list(&quiet, &[]))
        {
            Err(error) => (Health::Failed, error.to_string()),
            Ok(_) if !self.logs.store().exists() => (
                Health::Ok,
                format!("{root} will be made by the first session, or by `roundtable init`."),
            ),
            Ok(sessions) => {
                (Health::Ok, format!("{root} has {}.", text::counted(sessions.len(), "session")))
            }
        };
        // Until there is a store, it is among the configuration's warnings.
        let older =
            self.config.places.older_sessions().filter(|_| root.exists() && !caller.is_remote());
        let damage = quiet.take_notices().into_iter().map(|detail| (Health::Warning, detail));
        std::iter::once((health, detail))
            .chain(damage)
            .chain(older.map(|detail| (Health::Ok, detail)))
            .map(|(health, detail)| Check { area: "store", health, detail })
            .collect()
    }

    pub(super) fn check_files(&self, caller: &Caller) -> Vec<Check> {
        let check = |area, health, detail| Check { area, health, detail };
        let env = match (&self.config.env.file, self.config.env.config_folder()) {
            (Some(file), _) => check(".env", Health::Ok, format!("{file} is read.")),
            (None, _) if let Some(file) = self.config.env.find_file() => check(
                ".env",
                Health::Warning,
                format!("{file} is the one for keys, but cannot be read. Mend it, as said below."),
            ),
            (None, folder) => check(
                ".env",
                Health::Off,
                format!(
                    "None is read. Keys can go in {}.",
                    folder.map_or("a file named by ROUNDTABLE_ENV_FILE".into(), |folder| folder
                        .join(".env")
                        .to_string())
                ),
            ),
        };
        let personas = self.workspace.list_personas(caller).personas;
        let file = self.config.file().path;
        let own = if file.is_file() {
            check("config", Health::Ok, format!("{file} is read."))
        } else {
            check(
                "config",
                Health::Off,
                format!("None is read. Endpoints and aliases can go in {file}."),
            )
        };
        let found = check(
            "personas",
            Health::Ok,
            format!(
                "{} can be seated. Add yours to {}.",
                personas.len(),
                self.config.agents_folder
            ),
        );
        let repaired = personas
            .iter()
            .filter(|(_, persona)| !persona.frontmatter.repaired.is_empty())
            .map(|(_, persona)| {
                check(
                    "personas",
                    Health::Warning,
                    format!(
                        "The frontmatter of {} was repaired: YAML would misread `{}`, so it is \
                         taken as written. Put it in quotes for other tools.",
                        persona.source,
                        persona.frontmatter.repaired.join("`, `")
                    ),
                )
            });
        [env, own, found]
            .into_iter()
            .chain(repaired)
            .chain(
                self.load_problems(caller)
                    .into_iter()
                    .map(|problem| check("files", Health::Warning, problem)),
            )
            .collect()
    }

    /// Whatever is wrong with a persona, prompt, skill or setting.
    pub fn load_problems(&self, caller: &Caller) -> Vec<String> {
        let (listing, names) = (self.workspace.list_personas(caller), self.config.file().names);
        let mut problems: Vec<String> = listing.problems.iter().map(ToString::to_string).collect();
        for (name, persona) in &listing.personas {
            problems.extend(
                self.workspace
                    .with_skills(persona)
                    .1
                    .iter()
                    .map(|problem| format!("The persona {name} goes without a skill. {problem}")),
            );
            problems.extend(persona.doubts());
            problems.extend(persona.choice(&names).err().map(|problem| problem.to_string()));
            problems.extend(
                persona
                    .frontmatter
                    .tuning()
                    .1
                    .iter()
                    .map(|problem| format!("In the frontmatter of {}: {problem}", persona.source)),
            );
        }
        for setting in settings::ALL {
            problems.extend(
                self.config
                    .env
                    .get(setting.variable)
                    .and_then(|value| setting.parse(value).err())
                    .map(|problem| format!("{} is ignored: {problem}", setting.variable)),
            );
        }
        let documents = [DocumentKind::Prompts, DocumentKind::Skills]
            .into_iter()
            .flat_map(|kind| kind.list(self.logs.approvals()));
        problems.extend(
            documents
                .filter_map(|document| document.content.err())
                .map(|problem| problem.to_string()),
        );
        problems.extend(self.workspace.read_whole(|_| ()).err().map(|problem| problem.to_string()));
        problems.extend(crate::provider::Prices::load(&self.config).problems);
        problems.extend(self.config.warnings.clone());
        problems.extend(names.problems.into_iter().filter(|it| !self.config.warnings.contains(it)));
        // They name the server's paths.
        if caller.require(crate::token::Role::Manager).is_err() && !problems.is_empty() {
            return vec![format!(
                "The hub's operator can see {} with `roundtable doctor`.",
                text::counted(problems.len(), "problem")
            )];
        }
        problems
    }

    fn check_provider(&self, caller: &Caller, provider: Provider, probe: Probe) -> Check {
        let (health, detail) = match self.runtime.block_on(self.providers.survey(provider)) {
            Err(failure) => (Health::Off, failure.message),
            Ok(_) if provider.is_embedded() => (
                Health::Ok,
                "It is built in, and downloads a tiny model when it is first used.".into(),
            ),
            Ok(Usable { model, .. }) if probe == Probe::Live => {
                let models = ModelChoice {
                    choice: Choice { model, ..Choice::on(provider) },
                    tuning: Tuning {
                        max_tokens: if provider.is_cli() { None } else { Some(LIVE_TOKENS) },
                        ..Tuning::default()
                    },
                    ..ModelChoice::default()
                };
                match self.runs.chat(
                    caller,
                    vec![ChatMessage::new(MessageRole::User, "Answer with the one word: pong")],
                    &models,
                ) {
                    Ok((target, _)) => (Health::Ok, format!("{} answered.", target.model)),
                    Err(error) => (Health::Failed, error.to_string()),
                }
            }
            Ok(Usable { model, reason, .. }) => match model
                .unwrap_or_else(|| crate::provider::default_model(&self.config, provider))
            {
                model if model.is_empty() => {
                    (Health::Ok, format!("Any model that you name: {reason}."))
                }
                model => (Health::Ok, format!("{model}: {reason}.")),
            },
        };
        Check { area: provider.name(), health, detail }
    }

    pub fn check_writable(&self) -> Result<()> {
        Ok(self.logs.store().check_writable()?)
    }

    /// Why a provider cannot be used, if that is known without asking it.
    pub fn why_unusable(&self, provider: Provider) -> Option<String> {
        let target = crate::provider::target(&self.config, provider, None, None);
        Some(target.and_then(|target| self.providers.check(&target)).err()?.message)
    }

    /// The configured URL of a provider, fit to be shown.
    pub fn provider_url(&self, provider: Provider) -> Option<String> {
        self.providers.url(provider)
    }

    pub fn is_ollama_reachable(&self) -> bool {
        self.runtime.block_on(self.providers.served_models(Provider::OLLAMA)).is_ok()
    }

    pub fn cli_path(&self, cli: AgentCli) -> Result<Utf8PathBuf> {
        Ok(self.providers.cli_path(cli)?)
    }
}
