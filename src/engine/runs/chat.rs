//! One model call that belongs to no session.

use camino::Utf8PathBuf;

use super::Runs;
use crate::base::limits;
use crate::engine::seating::check_base_url;
use crate::engine::{Caller, Error, ModelChoice, Result};
use crate::model::bills::Bill;
use crate::model::cost::Spend;
use crate::model::{ChatMessage, MessageRole, ModelRequest, Provider, Reply, Target};
use crate::os;

use crate::os::disk::Durability;
use crate::provider::Fitted;
use crate::session::{Choice, Script};

impl Runs {
    pub fn chat(
        &self,
        caller: &Caller,
        mut messages: Vec<ChatMessage>,
        models: &ModelChoice,
    ) -> Result<(Target, Reply)> {
        let _work = self.runtime.begin_work(caller)?;
        messages
            .iter()
            .try_for_each(|message| limits::MESSAGE.check("A message", message.text().len()))?;
        if messages.iter().all(|message| message.role == MessageRole::System) {
            return Err(Error::Invalid(
                "`messages` has nothing to answer. Add a message with the role `user`.".into(),
            ));
        }
        let choice = match models.choice.provider {
            Some(_) => models.choice.clone(),
            None => {
                let default = self.seating.default_choice(caller, models)?;
                Choice { model: models.choice.model.clone().or(default.model), ..default }
            }
        };
        let provider = choice.provider.unwrap_or(Provider::OPENAI);
        let target = self.seating.target(provider, &choice, models.base_url.as_deref())?;
        check_base_url(models.base_url.as_deref(), std::iter::once(&target))?;
        self.access.permit_target(caller, &target)?;
        let reached = self.spending.reached_quotas(caller)?;
        let verdict = self.spending.judge(caller, &reached, provider);
        if verdict.is_blocked {
            return Err(Error::OverQuota(crate::engine::spending::quotas::refusal(&verdict)));
        }

        let target = verdict.redirect.unwrap_or(target);
        let tuning = models.tuning.clone().or(&target.tuning);
        let Fitted { target, max_tokens, notices } =
            self.providers.fit(Target { tuning, ..target });
        notices.into_iter().for_each(|notice| caller.notify(notice));
        let provider = target.provider;
        if provider.is_cli() {
            messages = Script::default().flatten(provider, &messages, "");
        }
        let request = ModelRequest::new(target, messages, max_tokens);
        // With no log to keep it in, a reply that nobody waits for is not worth finishing.
        let call = caller.cancelled.run_until_cancelled(self.providers.complete(&request, &|_| {}));
        let outcome =
            self.runtime.block_on(self.runtime.shutdown().run_until_cancelled(call)).flatten();
        let spend = match &outcome {
            Some(Ok(reply)) => Spend::of(reply.charges()),
            Some(Err(failure)) => Spend::of(failure.wasted.iter().copied()),
            None => Spend::of(provider.charge_for_cut_off()),
        };
        let bill = Bill {
            id: self.logs.new_id(),
            at: os::now(),
            user: caller.actor.user.clone(),
            provider,
            model: request.target.model.clone(),
            persona: None,
            spend,
        };
        if spend.calls > 0
            && let Err(error) = self.spending.file_bills(
                caller,
                self.access.default_scope(caller),
                std::slice::from_ref(&bill),
            )
        {
            caller.notify(format!("What this call cost is not on record. {error}"));
        }
        self.spending.count_against_quotas(caller, &bill);
        let reply = outcome.ok_or(Error::ShuttingDown)??;
        reply.caveats().for_each(|caveat| caller.notify(caveat));
        Ok((request.target, reply))
    }

    /// Keeps a paid text that is too long for a result, and is in no log.
    pub fn keep_overflow(&self, text: &str) -> Result<Utf8PathBuf> {
        self.logs.prepare_store()?;
        let path = self
            .logs
            .store()
            .local(&format!("replies/{}.md", self.logs.new_id().to_string().to_lowercase()));
        path.replace(text.as_bytes(), Durability::Synced)?;
        Ok(path.shown().into())
    }
}
