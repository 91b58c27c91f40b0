//! `roundtable models`, and the flags that choose and tune a model.

use clap::Args;

use super::Shell;
use super::terminal::{self, BOLD, DIM, PLAIN, tell};
use crate::engine::{ModelChoice, Result, Unnamed};
use crate::model::tuning::{parse_effort, parse_max_tokens, parse_temperature};
use crate::model::{Provider, Tuning, UnknownProvider};
use crate::report::setup::ModelRow;
use crate::setup::config::Config;

#[derive(Debug, Args)]
pub struct ModelFlags {
    /// For seats that name none, or as the one seat of a panel without --agents: such as anthropic, ollama or claude, or an endpoint or alias of your own [default: the first usable]
    #[arg(long, value_name = "P", value_parser = provider_name)]
    provider: Option<String>,
    /// The model's id [default: the provider's]
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// How hard models reason: none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL", value_parser = parse_effort)]
    effort: Option<String>,
    /// How varied replies are, from 0 up
    #[arg(long, value_name = "T", value_parser = parse_temperature)]
    temperature: Option<f64>,
    /// The most tokens in a reply, reasoning included [default: what fits the model]
    #[arg(long, value_name = "N", value_parser = parse_max_tokens)]
    max_tokens: Option<u32>,
}

impl ModelFlags {
    pub fn choose(self, config: &Config) -> Result<ModelChoice> {
        let Self { provider, model, effort, temperature, max_tokens } = self;
        let model = model.filter(|model| !model.trim().is_empty());
        Ok(ModelChoice {
            choice: config.file().names.pair(provider.as_deref(), model.as_deref())?,
            base_url: None,
            tuning: Tuning { effort, temperature, max_tokens },
            unnamed: Unnamed::FirstUsable,
        })
    }
}

/// Checked with the other flags, so that a wrong name is a usage error.
pub fn provider_name(given: &str) -> Result<String, UnknownProvider> {
    if given.parse::<Provider>().is_err() {
        Config::load(None).file().names.choice(given)?;
    }
    Ok(given.into())
}

fn short_count(count: u32) -> String {
    if count < 1000 { count.to_string() } else { format!("{}K", count / 1000) }
}

impl Shell {
    pub fn models(&mut self, filter: Option<&str>) -> Result<()> {
        let models = ModelRow::all(&self.engine, filter.unwrap_or(""));
        if self.json {
            self.out.json(models);
        } else if models.is_empty() {
            let which =
                filter.map_or(String::new(), |filter| format!(" with `{filter}` in its name"));
            tell(&format!(
                "No model{which} can be seated here. `roundtable doctor` says what each \
                 provider needs."
            ));
        } else {
            let rows: Vec<_> = models
                .iter()
                .map(|model| {
                    let tokens =
                        |count: Option<u32>| (PLAIN, count.map_or("-".into(), short_count));
                    let price = |usd: Option<f64>| {
                        (
                            PLAIN,
                            usd.map_or("-".into(), |it| {
                                crate::model::cost::Money::from_usd(it).to_string()
                            }),
                        )
                    };
                    let default = if model.default {
                        Some(model.seat.split(':').next().unwrap_or_default())
                    } else {
                        None
                    };
                    let names: Vec<&str> = default
                        .into_iter()
                        .chain(model.aliases.iter().map(String::as_str))
                        .collect();
                    vec![
                        (if model.default { BOLD } else { PLAIN }, model.seat.clone()),
                        tokens(model.window),
                        tokens(model.max_output),
                        price(model.input_usd_per_million),
                        price(model.output_usd_per_million),
                        (DIM, names.join(", ")),
                    ]
                })
                .collect();
            terminal::table(
                &mut self.out,
                &["MODEL", "WINDOW", "OUTPUT", "$ IN", "$ OUT", "ALSO"],
                &rows,
            );
            tell(&format!(
                "\nPrices are for a million tokens, as listed on {} or in your own file.",
                crate::provider::catalogue_date()
            ));
        }
        Ok(())
    }
}
