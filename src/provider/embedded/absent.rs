//! What a build without the feature `embedded` has in that provider's place.

use crate::model::{ModelRequest, Target};
use crate::provider::wire::stream::Answer;
use crate::provider::{Download, Failure, Listener};
use crate::setup::config::Config;

#[derive(Default)]
pub struct Embedded {}

impl Embedded {
    pub fn check() -> Result<(), Failure> {
        Err(absent())
    }

    pub fn serves(_: &Config, _: &str) -> bool {
        false
    }

    pub async fn fetch(
        &self,
        _: &Config,
        _: &Target,
        _: &(dyn Fn(Download) + Sync),
    ) -> Result<(), Failure> {
        Err(absent())
    }

    pub async fn ask(&self, _: &Config, _: &ModelRequest, _: &Listener) -> Result<Answer, Failure> {
        Err(absent())
    }
}

fn absent() -> Failure {
    Failure::new(
        crate::model::FailureKind::NotFound,
        "This build has no embedded model. Build roundtable with `--features embedded`, or use \
         another provider.",
    )
}
