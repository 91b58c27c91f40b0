//! The models that a provider offers.

use std::time::Duration;

use serde_json::Value;
use tracing::debug;

use super::endpoint::Endpoint;
use super::wire::ollama;
use super::{Failure, Prices, Providers, Usable, catalogue, http, target};
use crate::model::registry::Wire;
use crate::model::{Provider, Target};

const LOCAL_TIMEOUT: Duration = Duration::from_secs(1);
const REMOTE_TIMEOUT: Duration = Duration::from_secs(3);

/// A model that can be seated.
#[derive(Debug, Clone)]
pub struct Offer {
    pub target: Target,
    pub is_default: bool,
    pub window: Option<u32>,
    pub max_output: Option<u32>,
    /// Dollars for a million tokens of input, and of output.
    pub price: Option<(f64, f64)>,
}

impl Providers {
    /// The chat models that the server itself lists.
    pub async fn served_models(&self, provider: Provider) -> Result<Vec<String>, Failure> {
        let endpoint = Endpoint::resolve(&self.config, provider, None)?;
        let (path, read): (_, fn(&Value) -> Vec<String>) = match endpoint.wire {
            Wire::Ollama => ("/api/tags", ollama::chat_models),
            Wire::Anthropic => ("/v1/models", ids),
            _ => ("/models", ids),
        };
        let timeout = if endpoint.is_loopback() { LOCAL_TIMEOUT } else { REMOTE_TIMEOUT };
        let mut models = read(
            &http::fetch_json(&endpoint, self.http.get(&endpoint, path)?.timeout(timeout)).await?,
        );
        models.retain(|model| !model.contains("embed"));
        Ok(models)
    }

    /// The default first. A server is asked only if the catalogue has nothing of it.
    pub async fn offers(&self, Usable { provider, model, .. }: Usable) -> Vec<Offer> {
        let mut models: Vec<String> = catalogue::of(provider).map(|it| it.name.into()).collect();
        if models.is_empty() && (provider.is_own() || provider.api().is_some()) {
            let served = self.served_models(provider).await;
            models = served
                .inspect_err(|failure| debug!(%provider, kind = ?failure.kind, "no list of models"))
                .unwrap_or_default();
        }
        let default = target(&self.config, provider, model.as_deref(), None)
            .ok()
            .filter(|it| !it.model.is_empty());
        models.retain(|model| default.as_ref().is_none_or(|it| it.model != *model));
        let prices = Prices::load(&self.config);
        let default =
            default.map(|target| Offer { is_default: true, ..Offer::of(target, &prices) });
        default
            .into_iter()
            .chain(models.iter().map(|model| Offer::of(Target::new(provider, model), &prices)))
            .collect()
    }
}

impl Offer {
    pub fn of(target: Target, prices: &Prices) -> Self {
        let known = catalogue::find(target.provider, &target.model);
        Self {
            is_default: false,
            window: known.as_ref().and_then(|it| it.window),
            max_output: known.and_then(|it| it.max_output),
            price: prices.find(&target, None).map(|price| (price.input, price.output)),
            target,
        }
    }
}

fn ids(list: &Value) -> Vec<String> {
    let (entries, field) =
        if list["data"].is_array() { ("data", "id") } else { ("models", "name") };
    let ids = list[entries].as_array().into_iter().flatten().filter_map(|it| it[field].as_str());
    ids.map(|id| crate::base::text::one_line(id.trim_start_matches("models/"), 200)).collect()
}
