//! A browser's sign-in with a token. Each is a file, so it outlives a restart, and deleting it only signs out.

use serde::{Deserialize, Serialize};

use super::Access;
use crate::base::limits;
use crate::base::time::Time;
use crate::engine::Result;
use crate::os;
use crate::os::confined::Confined;
use crate::os::disk::Durability;

const MOST_FOR_A_TOKEN: usize = 50;

#[derive(Serialize, Deserialize)]
struct Login {
    token_hash: String,
    expires_at: Time,
}

fn read(file: &Confined) -> Option<Login> {
    serde_json::from_slice(&file.read(limits::NAME).ok()?)
        .ok()
        .filter(|it: &Login| it.expires_at > os::now())
}

impl Access {
    fn logins(&self) -> Confined {
        self.logs.store().unstashed("logins")
    }

    /// `hash` is that of the browser's own secret. Those that have expired go, and a token's oldest.
    pub fn sign_in(&self, hash: &str, token_hash: &str, expires_at: Time) -> Result<()> {
        let (folder, mut own) = (self.logins(), Vec::new());
        for file in folder.names().unwrap_or_default().iter().map(|name| folder.join(name)) {
            match read(&file) {
                Some(login) if login.token_hash == token_hash => own.push((login.expires_at, file)),
                None if file.shown().extension() == Some("json") => file.remove()?,
                _ => {}
            }
        }
        own.sort_by_key(|(expires_at, _)| *expires_at);
        own.iter().rev().skip(MOST_FOR_A_TOKEN - 1).try_for_each(|(_, file)| file.remove())?;
        let login = serde_json::to_vec(&Login { token_hash: token_hash.into(), expires_at })
            .unwrap_or_default();
        Ok(folder.join(format!("{hash}.json")).replace(&login, Durability::Buffered)?)
    }

    /// The hash of the token that it was made with.
    pub fn signed_in(&self, hash: &str) -> Option<String> {
        Some(read(&self.logins().join(format!("{hash}.json")))?.token_hash)
    }

    pub fn sign_out(&self, hash: &str) -> Result<()> {
        Ok(self.logins().join(format!("{hash}.json")).remove()?)
    }
}
