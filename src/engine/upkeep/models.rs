//! Lists the models that can be seated on this machine now.

use super::Upkeep;
use crate::engine::admit::Admit;
use crate::provider::{Offer, Prices};

/// With the names that stand for it.
pub struct Seatable {
    pub offer: Offer,
    pub aliases: Vec<String>,
}

impl Upkeep {
    pub fn models(&self) -> Vec<Seatable> {
        let of_usable = |provider| {
            self.runtime.block_on(async {
                Some((
                    provider,
                    self.providers.offers(self.providers.survey(provider).await.ok()?).await,
                ))
            })
        };
        let (usable, offers): (Vec<_>, Vec<_>) =
            self.for_each_provider(of_usable).into_iter().flatten().unzip();
        let with_built_in_aliases = |offer: Offer| {
            let provider = offer.target.provider;
            let aliases =
                provider.row().aliases.iter().filter(|(_, model)| *model == offer.target.model);
            Seatable {
                aliases: aliases.map(|(alias, _)| format!("{provider}:{alias}")).collect(),
                offer,
            }
        };
        let mut models: Vec<Seatable> =
            offers.into_iter().flatten().map(with_built_in_aliases).collect();
        let prices = Prices::load(&self.config);
        for (alias, choice) in self.config.file().names.aliases {
            let Some(provider) = choice.provider.filter(|it| usable.contains(it)) else { continue };
            // Seating it would say what is wrong with it.
            let Ok(target) = self.config.target(provider, choice.model.as_deref(), None) else {
                continue;
            };
            match models.iter_mut().find(|it| {
                (it.offer.target.provider, &it.offer.target.model) == (provider, &target.model)
            }) {
                Some(listed) => listed.aliases.push(alias),
                None => models
                    .push(Seatable { offer: Offer::of(target, &prices), aliases: vec![alias] }),
            }
        }
        models
    }
}
