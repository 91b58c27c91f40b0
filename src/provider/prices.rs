//! What tokens cost: the catalogue, and the user's own file, which wins.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use toml_edit::{DocumentMut, Item};

use super::catalogue;
use crate::base::limits;
use crate::model::Target;
use crate::model::cost::{Cost, Money, Usage};
use crate::model::registry::Billing;
use crate::os::disk;

use crate::setup::config::Config;

const VARIABLE: &str = "ROUNDTABLE_PRICES_FILE";

/// By `provider:model` or `provider:*`.
type Table = BTreeMap<String, Price>;

/// In dollars per million tokens, which is micro-dollars per token.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub long: Option<Surcharge>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Surcharge {
    pub above: f64,
    pub input: f64,
    pub output: f64,
}

pub struct Prices {
    own: Table,
    /// Why the user's file, or a price in it, is not in use.
    pub problems: Vec<String>,
}

impl Prices {
    /// Read for each call, so that an edit needs no restart.
    pub fn load(config: &Config) -> Self {
        let named = config.env.get(VARIABLE).map(|path| config.places.resolve(path));
        let usual =
            || Some(config.env.config_folder()?.join("prices.toml")).filter(|path| path.exists());
        let own = named.or_else(usual).map(|path| {
            let text = disk::read_text(&path, limits::FILE).map_err(|error| error.to_string())?;
            parse(&text).map_err(|problem| format!("The prices in {path} are not used: {problem}."))
        });
        match own.transpose() {
            Ok(own) => Self::by_id(config, own.unwrap_or_default()),
            Err(problem) => Self { own: Table::new(), problems: vec![problem] },
        }
    }

    /// A model may be written as in a seat, so by an alias too. A price for its id wins.
    fn by_id(config: &Config, written: Table) -> Self {
        let names = LazyCell::new(|| config.file().names);
        let id_of = |key: &str| -> Result<String, String> {
            let choice = names.choice(key).map_err(|it| it.to_string())?;
            match choice.provider.zip(choice.model) {
                Some((provider, model)) if model == "*" => Ok(format!("{provider}:*")),
                Some((provider, model)) => super::target(config, provider, Some(&model), None)
                    .map(|target| format!("{provider}:{}", target.model))
                    .map_err(|failure| failure.to_string()),
                None => Err(format!("Write it as `{key}:MODEL`, or `{key}:*` for every model.")),
            }
        };
        let mut prices = Self { own: written.clone(), problems: Vec::new() };
        for (key, price) in written {
            match id_of(&key) {
                Ok(id) => _ = prices.own.entry(id).or_insert(price),
                Err(why) => {
                    prices.problems.push(format!("The price of `{key}` is not used. {why}"))
                }
            }
        }
        prices
    }

    pub(super) fn find(&self, target: &Target, served: Option<&str>) -> Option<Price> {
        let keys = [Some(target.model.as_str()), served, Some("*")]
            .map(|model| model.map(|model| format!("{}:{model}", target.provider)));
        let own = keys.iter().flatten().find_map(|key| self.own.get(key)).copied();
        let listed = |model| Some(catalogue::find(target.provider, model)?.price);
        let free =
            if target.provider.row().billing == Billing::Free { Some(Price::FREE) } else { None };
        own.or(free).or_else(|| listed(&target.model)).or_else(|| listed(served?))
    }

    pub fn knows(&self, target: &Target) -> bool {
        self.find(target, None).is_some()
    }

    /// `served` is the model as the provider named it.
    pub fn estimate(&self, target: &Target, served: Option<&str>, usage: Option<Usage>) -> Cost {
        match (self.find(target, served), usage) {
            (Some(price), Some(usage)) => Cost::estimated(price.of(usage)),
            (Some(Price { input: 0.0, output: 0.0, .. }), None) => Cost::estimated(Money(0)),
            _ => Cost::UNKNOWN,
        }
    }
}

impl Price {
    const FREE: Self =
        Self { input: 0.0, output: 0.0, cache_read: 0.0, cache_write: 0.0, long: None };

    fn of(self, usage: Usage) -> Money {
        let [all, read, written, output] = [
            usage.input_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
            usage.output_tokens,
        ]
        .map(|tokens| tokens as f64);
        let (on_input, on_output) = self
            .long
            .filter(|long| all > long.above)
            .map_or((1.0, 1.0), |long| (long.input, long.output));
        let input = (all - read - written).max(0.0) * self.input
            + read * self.cache_read
            + written * self.cache_write;
        Money::from_micros(input * on_input + output * self.output * on_output)
    }
}

fn parse(text: &str) -> Result<Table, String> {
    let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        crate::base::text::one_line(&error.to_string(), 200)
    })?;
    let entries = document.iter().filter(|(key, _)| *key != "date");
    entries
        .map(|(key, entry)| {
            let expected = || {
                format!(
                    "write `{key}` as \"provider:model\" = {{ input = 1, output = 2 }}, in \
                     dollars per million tokens"
                )
            };
            Ok((key.to_owned(), price(entry).ok_or_else(expected)?))
        })
        .collect()
}

fn price(entry: &Item) -> Option<Price> {
    let number = |item: &Item| {
        item.as_float()
            .or(item.as_integer().map(|whole| whole as f64))
            .filter(|it| it.is_finite() && *it >= 0.0)
    };
    let field = |holder: &Item, name: &str| number(holder.get(name)?);
    let input = field(entry, "input")?;
    let or_input = |name| entry.get(name).map_or(Some(input), number);
    let long = match entry.get("long") {
        Some(long) => Some(Surcharge {
            above: field(long, "above")?,
            input: field(long, "input")?,
            output: field(long, "output")?,
        }),
        None => None,
    };
    Some(Price {
        input,
        output: field(entry, "output")?,
        cache_read: or_input("cache_read")?,
        cache_write: or_input("cache_write")?,
        long,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Provider;

    fn estimate(own: &str, provider: Provider, model: &str, input_tokens: u64) -> Option<u64> {
        let usage =
            Usage { input_tokens, output_tokens: 7, cache_read_tokens: 60, cache_write_tokens: 10 };
        let prices = Prices { own: parse(own).unwrap(), problems: Vec::new() };
        prices.estimate(&Target::new(provider, model), None, Some(usage)).micro_usd.map(|it| it.0)
    }

    #[test]
    fn cached_tokens_and_long_prompts_have_their_own_prices() {
        assert_eq!(
            estimate("", Provider::ANTHROPIC, "claude-opus-5", 100),
            Some(150 + 30 + 63 + 175)
        );
        assert_eq!(estimate("", Provider::OPENAI, "gpt-6-luna", 300_070), Some(60_009));
        assert_eq!(estimate("", Provider::OLLAMA, "any", 100), Some(0));
        assert_eq!(estimate("", Provider::OPENAI, "unheard-of", 100), None);
    }

    #[test]
    fn the_users_table_wins_and_its_mistakes_are_named() {
        assert_eq!(
            estimate(
                "['anthropic:*']\ninput = 1\noutput = 2",
                Provider::ANTHROPIC,
                "claude-opus-5",
                100
            ),
            Some(114)
        );
        assert!(parse("'openai:x' = { input = -1, output = 2 }").unwrap_err().contains("openai:x"));
    }
}
