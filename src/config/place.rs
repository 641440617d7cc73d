//! Where in a repository a suite belongs, and the environment of its commands.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use super::Suite;
use super::suite_values::checkout_path;
use crate::text::quote;

impl Suite {
    /// Whether it is for only a part of the repository.
    pub fn has_place(&self) -> bool {
        self.cwd.is_some() || !self.paths.is_empty()
    }

    /// By its `paths` or, without those, by its `cwd`.
    pub fn covers(&self, path: &str) -> bool {
        match &self.cwd {
            Some(cwd) if self.paths.is_empty() => std::path::Path::new(path).starts_with(cwd),
            _ => self.paths.iter().any(|glob| glob.matches(path)),
        }
    }

    pub fn in_cwd(&self, command: &str) -> String {
        match &self.cwd {
            Some(cwd) => format!("cd ./{} || exit\n{command}", quote(cwd)),
            None => command.to_owned(),
        }
    }

    pub(super) fn move_to_cwd(&mut self) {
        let Some(cwd) = self.cwd.clone() else { return };
        let enter = self.in_cwd("");
        let (mut commands, mut files) =
            (Vec::from_iter(&mut self.build), Vec::from_iter(&mut self.outputs));
        for one in &mut self.benchmarks {
            commands.extend([&mut one.list, &mut one.before, &mut one.after].into_iter().flatten());
            commands.extend(
                one.service.iter_mut().flat_map(|service| [&mut service.run, &mut service.ready]),
            );
            commands.extend(one.stages.iter_mut().flat_map(|stage| &mut stage.run));
            commands.extend(one.steps.iter_mut().map(|step| &mut step.run));
            commands.extend(Some(&mut one.run).filter(|run| !run.is_empty()));
            files.extend(&mut one.output);
        }
        commands.into_iter().for_each(|command| command.insert_str(0, &enter));
        files.into_iter().for_each(|file| file.insert_str(0, &format!("{cwd}/")));
        self.artifacts
            .iter_mut()
            .for_each(|files| files.insert_str(0, &format!("{}/", quote(&cwd))));
    }
}

pub(super) fn folder<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let written = Option::<String>::deserialize(from)?.unwrap_or_default();
    match written.trim_start_matches("./").trim_end_matches('/') {
        "" | "." if !written.starts_with('/') => Ok(None),
        path if checkout_path(path).is_ok() && !path.contains('\\') => Ok(Some(path.to_owned())),
        _ => Err(de::Error::custom(
            "`cwd` must be a folder of the repository, such as \"services/api\"",
        )),
    }
}

pub(super) fn environment<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let variable = |(name, value): (String, toml::Value)| {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match value {
            _ if !is_name => Err(format!(
                "`{name}` cannot be a variable's name; use letters, digits and `_`, and do not start with a digit"
            )),
            toml::Value::String(text) if !text.contains('\0') => Ok((name, text)),
            toml::Value::Integer(_) | toml::Value::Float(_) | toml::Value::Boolean(_) => {
                Ok((name, value.to_string()))
            }
            _ => Err(format!(
                "`{name}` must be text or a number; if it is a setting and not a variable, move it above [env]"
            )),
        }
    };
    BTreeMap::deserialize(from)?
        .into_iter()
        .map(|entry| variable(entry).map_err(de::Error::custom))
        .collect()
}
