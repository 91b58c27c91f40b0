//! The tokens that let callers in over HTTP.

use super::{Caller, Engine, Error, Result};
use crate::access::{self, Role, Token, TokenCreated, TokenRevoked};
use crate::identity::{Actor, OWNER, agent_name};
use crate::text;

pub fn new_secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| Error::Internal(error.to_string()))?;
    Ok(format!("rt_{}", access::hex(&bytes)))
}

impl Engine {
    /// Returns the secret, which is kept nowhere.
    pub fn create_token(
        &self,
        caller: &Caller,
        user: &str,
        agent: &str,
        role: Role,
    ) -> Result<String> {
        let user = user.trim().to_lowercase();
        if user.is_empty()
            || user.len() > 100
            || user.contains(|c: char| c.is_control() || "/,*".contains(c))
        {
            return Err(Error::Invalid(
                "That cannot be a user's name. Use up to 100 characters, without `/`, `,` or `*`."
                    .into(),
            ));
        }
        let actor = Actor {
            user,
            agent: if agent.eq_ignore_ascii_case(OWNER) {
                OWNER.into()
            } else {
                agent_name(agent)?
            },
        };
        let secret = new_secret()?;
        let created = TokenCreated { sha256: access::hash(&secret), actor, role };
        self.tokens.commit(self, caller, &self.store.tokens(), |_, _| {
            Ok((self.with_new_ids([created.clone().into()]), ()))
        })?;
        Ok(secret)
    }

    /// Newest first.
    pub fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        let mut tokens: Vec<Token> = self
            .tokens
            .read(caller, &self.store.tokens(), |tokens| tokens.0.values().cloned().collect())?;
        tokens.sort_by_key(|token| std::cmp::Reverse(token.id));
        Ok(tokens)
    }

    /// By the secret, or by the token's id or a unique ending of that.
    pub fn revoke_token(&self, caller: &Caller, given: &str) -> Result<Token> {
        let (hash, ending) = (access::hash(given), given.trim().to_ascii_uppercase());
        self.tokens.commit(self, caller, &self.store.tokens(), |tokens, _| {
            let mut meant = tokens.0.iter().filter(|(known, token)| {
                **known == hash || (!ending.is_empty() && token.id.to_string().ends_with(&ending))
            });
            match (meant.next(), meant.next()) {
                (Some((_, token)), None) => Ok((
                    self.with_new_ids([TokenRevoked { token: token.id }.into()]),
                    token.clone(),
                )),
                _ => Err(Error::NotFound {
                    noun: "Token",
                    given: text::one_line(given, 30),
                    hint: "Give one id from `roundtable token list`.".into(),
                }),
            }
        })
    }

    /// The log is looked at each time, so a revocation holds at once. A damaged log may hide one,
    /// and so admits nobody.
    pub fn authenticate(&self, hash: &str) -> Option<Token> {
        self.tokens.read_whole(&self.store.tokens(), |tokens| tokens.0.get(hash).cloned()).ok()?
    }
}
