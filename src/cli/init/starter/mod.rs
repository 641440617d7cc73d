//! First suites for a project: find its packages, recognise each, and fill in a template for it.

mod c;
mod cargo;
mod go;
mod javascript;
mod jvm;
mod packages;
mod python;
mod rust;
mod template;
mod tree;

use std::path::Path;

use self::packages::{LANGUAGES, Package};
pub use self::template::Draft;
use self::template::{COMMAND, TEMPLATES};
use self::tree::Tree;
use crate::config::Project;

pub struct Starter {
    /// The suite's name, if the project gets several suites.
    pub name: String,
    /// None where nothing was recognised.
    pub language: Option<&'static str>,
    /// With its slash, or nothing at the root.
    pub folder: String,
    pub paths: Vec<String>,
    /// The likeliest first. There is at least one.
    pub drafts: Vec<Draft>,
}

/// The templates and languages that can be asked for.
pub fn choices() -> Vec<&'static str> {
    let mut names: Vec<&str> = TEMPLATES.iter().map(|template| template.name).collect();
    names.extend(LANGUAGES.iter().map(|language| language.name));
    names.sort_unstable();
    names.dedup();
    names
}

/// One for each package at or below `root` that has benchmarks, or else one guess. `choice` is one
/// of [`choices`].
pub fn for_project(root: &Path, choice: Option<&str>) -> Vec<Starter> {
    let is_chosen = |name: &str| choice.is_none_or(|choice| choice.eq_ignore_ascii_case(name));
    let mut found = packages::find(&Tree::scan(root));
    for Package { language, drafts, .. } in &mut found {
        drafts.retain(|draft| is_chosen(language) || is_chosen(draft.template));
    }
    found.retain(|package| !package.drafts.is_empty());
    // A stable sort, so the order of languages decides the rest.
    found.sort_by_cached_key(|Package { drafts, folder, .. }| {
        (drafts[0].is_a_guess(), !drafts[0].is_script, folder.matches('/').count())
    });
    let with_benchmarks = found.iter().filter(|package| !package.drafts[0].is_a_guess()).count();
    found.truncate(with_benchmarks.clamp(1, Project::MAX_SUITES));

    let mut starters: Vec<Starter> = Vec::new();
    for package in found {
        let is_free = |name: &String| {
            let mut taken = starters.iter().map(|starter| starter.name.as_str()).chain(["default"]);
            Project::is_suite_name(name) && !taken.any(|other| other.eq_ignore_ascii_case(name))
        };
        let name = package.names().find(is_free).unwrap_or_default();
        let placed = |draft: Draft| match package.folder.strip_suffix('/') {
            Some(folder) => draft.with_first("cwd", folder),
            None => draft,
        };
        let drafts = package.drafts.into_iter().map(placed).collect();
        starters.push(Starter {
            name,
            language: Some(package.language),
            folder: package.folder,
            paths: package.paths,
            drafts,
        });
    }
    if starters.is_empty() {
        let by_name = TEMPLATES.iter().map(|template| (template.name, *template));
        let mut all =
            by_name.chain(LANGUAGES.iter().map(|language| (language.name, language.usual)));
        let chosen = all.find(|(name, _)| choice.is_some() && is_chosen(name));
        let drafts = vec![chosen.map_or(COMMAND, |(_, template)| template).as_usual()];
        starters.push(Starter {
            name: String::new(),
            language: None,
            folder: String::new(),
            paths: Vec::new(),
            drafts,
        });
    }
    starters
}
