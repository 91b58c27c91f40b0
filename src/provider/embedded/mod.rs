//! A small instruct model that runs in this process, for machines with no other.

mod hub;
mod model;

use std::sync::{Arc, Mutex};

use camino::Utf8PathBuf;
use model::Model;
use tokio::sync::mpsc;

use super::{Download, Failure, Listener, StreamEvent};
use crate::model::{ModelRequest, Target};
use crate::provider::wire::stream::Answer;
use crate::setup::config::Config;

const WEIGHTS: &str = "model.safetensors";
const FILES: [&str; 3] = ["config.json", "tokenizer.json", WEIGHTS];

#[derive(Default)]
pub struct Embedded {
    /// One at a time, since each takes gigabytes. The lock also lets only one turn use the cores.
    loaded: Arc<Mutex<Option<(Utf8PathBuf, Model)>>>,
}

impl Embedded {
    pub fn check() -> Result<(), Failure> {
        Ok(())
    }

    /// Whether a model's name can only mean this provider.
    pub fn serves(config: &Config, model: &str) -> bool {
        model.starts_with("HuggingFaceTB/")
            || config.places.resolve_in_project(model).join(WEIGHTS).is_file()
    }

    pub async fn fetch(
        &self,
        config: &Config,
        target: &Target,
        progress: &(dyn Fn(Download) + Sync),
    ) -> Result<(), Failure> {
        folder(config, target, progress).await.map(drop)
    }

    /// Dropping the call closes the channel, which stops the model after its current token.
    pub async fn ask(
        &self,
        config: &Config,
        request: &ModelRequest,
        listener: &Listener,
    ) -> Result<Answer, Failure> {
        let (folder, loaded, request) =
            (folder(config, &request.target, &|_| {}).await?, self.loaded.clone(), request.clone());
        let (writer, mut written) = mpsc::unbounded_channel();
        let running = tokio::task::spawn_blocking(move || {
            let mut loaded = crate::os::lock::locked(&loaded);
            let model = match loaded.take().filter(|(known, _)| *known == folder) {
                Some((_, model)) => model,
                None => Model::load(&folder).map_err(|error| unloadable(&error))?,
            };
            loaded
                .insert((folder, model))
                .1
                .reply(&request, |text| writer.send(text.to_owned()).is_ok())
        });
        let (mut text, mut shown) = (String::new(), 0);
        while let Some(piece) = written.recv().await {
            text += &piece;
            let end = shown + config.secrets.safe_len(&text[shown..]);
            listener(StreamEvent::Text(
                config.secrets.scrub(&text[std::mem::replace(&mut shown, end)..end]),
            ));
        }
        // candle panics on weights that lack a tensor.
        Ok(Answer {
            reply: running.await.map_err(|panic| unloadable(&panic))??,
            ..Answer::default()
        })
    }
}

fn unloadable(cause: &dyn std::fmt::Display) -> Failure {
    let cause = crate::base::text::one_line(&cause.to_string(), 200);
    Failure::rejected(format!(
        "The model cannot be loaded: {cause}. Name a SmolLM2 Instruct model, or delete this \
         one's files to download them again."
    ))
}

/// A local folder, or else the hub's model of that name.
async fn folder(
    config: &Config,
    target: &Target,
    progress: &(dyn Fn(Download) + Sync),
) -> Result<Utf8PathBuf, Failure> {
    let local = config.places.resolve_in_project(&target.model);
    match FILES.iter().find(|file| !local.join(file).is_file()) {
        None => Ok(local),
        Some(file) if local.is_dir() => Err(Failure::rejected(format!(
            "The model's folder {} has no {file}. It needs {}.",
            target.model,
            FILES.join(", ")
        ))),
        Some(_) => hub::snapshot(&config.env, &target.model, &FILES, progress).await,
    }
}
