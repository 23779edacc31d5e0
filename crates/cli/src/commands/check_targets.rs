//! What `check` finds out about the targets. It opens each file, runs nothing and changes nothing.

use std::fs::File;

use pawl_config::{Config, StoreAt};
use pawl_control::{Field, Refusal, Scalar};
use pawl_gate::Executor;

use crate::failure::{Failure, Result};

#[derive(Default)]
struct Findings {
    mistakes: Vec<String>,
    warnings: Vec<String>,
}

/// Gives warnings, and fails if a change of some field could never land.
pub async fn run(config: &Config) -> Result<Vec<String>> {
    let mut findings = Findings::default();
    for (name, target) in &config.parts().targets {
        let file = config.parts().files.get(name);
        // The policy may be meant for another machine or user, so what is missing here is only a warning.
        let is_open = |()| {
            file.filter(|path| path.is_file())
                .map_or(Ok(()), |path| Ok(File::open(path).map(drop)?))
        };
        match target.ready().and_then(is_open) {
            Err(cause) => {
                findings.warnings.push(format!("the target of {name} is not ready here: {cause}"))
            }
            Ok(()) if file.is_some() => findings.look_into(config, name, &**target).await,
            Ok(()) => {}
        }
    }
    match findings.mistakes.is_empty() {
        true => Ok(findings.warnings),
        false => Err(Failure::Targets(findings.mistakes)),
    }
}

impl Findings {
    async fn look_into(&mut self, config: &Config, name: &str, file: &dyn Executor) {
        let held = match file.observe().await {
            Ok(held) => held.unwrap_or_default(),
            Err(cause) => {
                return self.mistakes.push(format!("the target of {name} cannot be read: {cause}"));
            }
        };
        let gaps = file.gaps().await;
        let is_new = matches!(config.store(), StoreAt::Sqlite(path) if !path.exists());
        for field in
            config.policy().scenario(name).map(|adapter| adapter.fields()).unwrap_or_default()
        {
            let whose = format!("{name}.{}", field.name());
            match held.get(field.name()) {
                Some(value) => self.compare(&whose, field, value, is_new),
                None => {
                    let why =
                        gaps.get(field.name()).map_or("it is not in the file", String::as_str);
                    self.mistakes.push(format!("{whose} cannot be changed: {why}"));
                }
            }
        }
    }

    /// Once a store is in use, its desired values count and not the initial ones.
    fn compare(&mut self, whose: &str, field: &Field, value: &Scalar, is_store_new: bool) {
        match field.check(value) {
            Err(Refusal::InvalidValueType { .. }) => self.mistakes.push(format!(
                "{whose} cannot be changed: its file holds {value:.80}, which is not of the field's type"
            )),
            Err(misfit) => self.warnings.push(format!("{whose} is {value:.80} in its file, which the field cannot hold: {misfit}")),
            Ok(()) if is_store_new && value != field.initial() => self.warnings.push(format!(
                "the file of {whose} holds {value:.80}, but initial is {:.80}, so its first change would fail with DRIFT",
                field.initial()
            )),
            Ok(()) => {}
        }
    }
}
