//! Hosted models' prices and limits, from a dated snapshot that is compiled in. It stays text and
//! is indexed when first asked, so it costs nothing at start-up.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::prices::{Price, Surcharge};
use crate::model::Provider;

/// `packaging/refresh_catalogue.py` writes it, and names its columns.
const TABLE: &str = include_str!("catalogue.tsv");

/// Each line by its `provider:model`, since every turn looks its model up.
static ROWS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    TABLE.lines().filter_map(|line| Some((line.split_once('\t')?.0, line))).collect()
});

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub name: &'static str,
    pub price: Price,
    /// The most tokens that a prompt may have.
    pub window: Option<u32>,
    pub max_output: Option<u32>,
    /// `None` if they are not known.
    pub efforts: Option<Vec<&'static str>>,
    pub temperature: TakesTemperature,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TakesTemperature {
    Always,
    WithoutReasoning,
    Never,
}

pub fn date() -> &'static str {
    TABLE.lines().find_map(|line| line.strip_prefix("# date ")).unwrap_or_default()
}

/// A reseller's model that has no row of its own is taken to be its maker's.
pub fn find(provider: Provider, model: &str) -> Option<Model> {
    if provider.is_own() {
        return None;
    }
    let row = |provider: &str, model: &str| parse(ROWS.get(&*format!("{provider}:{model}"))?);
    row(provider.name(), model.trim_start_matches("models/")).or_else(|| {
        let maker = provider.row().resells?;
        row(maker, model.rsplit(&format!("{maker}.")).next()?)
    })
}

pub fn of(provider: Provider) -> impl Iterator<Item = Model> {
    let is_its = move |line: &&str| {
        !provider.is_own() && line.split_once(':').is_some_and(|(name, _)| name == provider.name())
    };
    TABLE.lines().filter(is_its).filter_map(parse)
}

fn parse(line: &'static str) -> Option<Model> {
    let mut cells = line.split('\t');
    let [
        key,
        input,
        output,
        cache_read,
        cache_write,
        above,
        long_input,
        long_output,
        window,
        max_output,
        efforts,
        temperature,
    ] = std::array::from_fn(|_| cells.next().unwrap_or(""));
    let input = input.parse().ok()?;
    let long = || {
        Some(Surcharge {
            above: above.parse().ok()?,
            input: long_input.parse().ok()?,
            output: long_output.parse().ok()?,
        })
    };
    Some(Model {
        name: key.split_once(':')?.1,
        price: Price {
            input,
            output: output.parse().ok()?,
            cache_read: cache_read.parse().unwrap_or(input),
            cache_write: cache_write.parse().unwrap_or(input),
            long: long(),
        },
        window: window.parse().ok(),
        max_output: max_output.parse().ok(),
        efforts: match efforts {
            "" => None,
            "-" => Some(Vec::new()),
            listed => Some(listed.split(',').collect()),
        },
        temperature: match temperature {
            "never" => TakesTemperature::Never,
            "without_reasoning" => TakesTemperature::WithoutReasoning,
            _ => TakesTemperature::Always,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::registry::Billing;
    use crate::provider::target;
    use crate::provider::tests::config;

    #[test]
    fn every_row_can_be_read_and_every_default_and_alias_has_one() {
        let rows = TABLE.lines().filter(|line| !line.starts_with('#')).count();
        assert_eq!(Provider::ALL.into_iter().flat_map(of).count(), rows);
        for provider in Provider::ALL
            .into_iter()
            .filter(|it| it.row().billing != Billing::Free && of(*it).next().is_some())
        {
            for named in provider.row().aliases.iter().map(|(alias, _)| Some(*alias)).chain([None])
            {
                let target = target(&config(&[]), provider, named, None).unwrap();
                assert!(find(provider, &target.model).is_some(), "{target}");
            }
        }
    }

    #[test]
    fn a_reseller_falls_back_on_the_makers_row() {
        let resold = find(Provider::named("bedrock"), "mars.anthropic.claude-opus-5-6");
        assert_eq!(resold.unwrap().price.input, 4.0);
    }
}
