//! The tokens that let callers in over HTTP.

use std::collections::BTreeSet;

use tracing::warn;

use super::Access;
use crate::base::identity::{Actor, Address, OWNER, agent_name};
use crate::base::text;
use crate::engine::{Caller, Error, Result};
use crate::projection::Need;
use crate::token;
use crate::token::{Role, Token, TokenCreated, TokenRevoked, Tokens};

pub fn new_secret() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| Error::Internal(error.to_string()))?;
    Ok(format!("rt_{}", crate::base::text::hex(&bytes)))
}

impl Access {
    /// Returns the secret, which is kept nowhere.
    pub fn create_token(
        &self,
        caller: &Caller,
        user: &str,
        agent: &str,
        role: Role,
    ) -> Result<String> {
        caller.require_local("create a token")?;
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
        let created = TokenCreated { sha256: token::hash(&secret), actor, role };
        self.tokens.commit(caller, &self.logs.store().tokens(), Need::All, |_, _| {
            Ok((self.logs.with_new_ids([created.clone().into()]), ()))
        })?;
        Ok(secret)
    }

    /// Newest first.
    pub fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        if let Err(waiting) = self.logs.approvals().check_personal_folder(self.logs.store()) {
            caller.notify(format!("No token is admitted. {waiting}"));
        }
        let mut tokens: Vec<Token> =
            self.tokens.read(caller, &self.logs.store().tokens(), Need::All, |tokens| {
                tokens.0.values().cloned().collect()
            })?;
        tokens.sort_by_key(|token| std::cmp::Reverse(token.id));
        Ok(tokens)
    }

    /// By the secret, or by the token's id or a unique ending of that.
    pub fn revoke_token(&self, caller: &Caller, given: &str) -> Result<Token> {
        caller.require_local("revoke a token")?;
        let (hash, ending) = (token::hash(given), given.trim().to_ascii_uppercase());
        self.tokens.commit(caller, &self.logs.store().tokens(), Need::All, |tokens, _| {
            let mut meant = tokens.0.iter().filter(|(known, token)| {
                **known == hash || (!ending.is_empty() && token.id.to_string().ends_with(&ending))
            });
            match (meant.next(), meant.next()) {
                (Some((_, token)), None) => Ok((
                    self.logs.with_new_ids([TokenRevoked { token: token.id }.into()]),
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

    /// So that a run does not go on spending for someone who has been shut out.
    pub(in crate::engine) fn is_revoked(&self, caller: &Caller) -> bool {
        caller.token.is_some_and(|id| {
            self.find_token(|tokens| tokens.0.values().find(|token| token.id == id)).is_none()
        })
    }

    /// On a hub a bare name means the caller's own agent of that name, else the one user's who has a token for it.
    pub(in crate::engine) fn bind_to_user(
        &self,
        caller: &Caller,
        address: Address,
    ) -> Result<Address> {
        if !caller.is_remote() || !matches!(address, Address::Agent(_)) {
            return Ok(address);
        }
        let holders: BTreeSet<Address> = self
            .tokens(caller)?
            .iter()
            .map(|token| token.actor.address())
            .filter(|holder| holder.overlaps(&address))
            .collect();
        match holders
            .iter()
            .find(|holder| holders.len() == 1 || holder.is_of_user(&caller.actor.user))
        {
            None if holders.len() > 1 => Err(Error::Invalid(format!(
                "`{address}` is ambiguous here. Write one of: {}.",
                holders.iter().map(Address::to_string).collect::<Vec<_>>().join(", ")
            ))),
            holder => Ok(holder.cloned().unwrap_or(address)),
        }
    }

    pub fn authenticate(&self, hash: &str) -> Option<Token> {
        self.find_token(|tokens| tokens.0.get(hash))
    }

    /// The log is looked at each time, so a revocation holds at once. A damaged log may hide one,
    /// and so admits nobody.
    fn find_token(&self, find: impl FnOnce(&Tokens) -> Option<&Token>) -> Option<Token> {
        let (store, approvals) = (self.logs.store(), self.logs.approvals());
        let found = approvals
            .check_personal_folder(store)
            .map_err(Error::from)
            .and_then(|()| self.tokens.read_whole(&store.tokens(), |tokens| find(tokens).cloned()));
        found
            .inspect_err(|error| warn!(error = error.without_text(), "no token is admitted"))
            .ok()?
    }
}
