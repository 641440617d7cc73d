//! Which source files are the project's own, and what the repository calls them.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::paths::is_dependency;
use crate::toolchain::go;

pub struct Project {
    checkout: PathBuf,
    /// The commit's files, by the last part of their paths.
    files: HashMap<String, Vec<String>>,
    /// What Go's `-trimpath` puts in the checkout's place.
    go_module: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    Library,
    /// In the checkout, but not in the commit.
    Generated,
    File(String),
}

impl Project {
    pub fn read(checkout: &Path) -> Result<Project> {
        let listed = Command::new("git").args(["ls-files", "-z"]).current_dir(checkout).output()?;
        let go_module = go::module_name(checkout);
        Ok(Project::new(checkout, String::from_utf8_lossy(&listed.stdout).split('\0'), go_module))
    }

    fn new<'a>(
        checkout: &Path,
        paths: impl Iterator<Item = &'a str>,
        go_module: Option<String>,
    ) -> Project {
        let mut files = HashMap::<_, Vec<_>>::new();
        for path in paths.filter(|path| !is_dependency(Path::new(path))) {
            files.entry(last_part(path).to_owned()).or_default().push(path.to_owned());
        }
        Project { checkout: checkout.to_owned(), files, go_module }
    }

    pub fn has(&self, program: &Path) -> bool {
        program.starts_with(&self.checkout)
    }

    /// `path` is absolute, or starts at the top of a package.
    pub fn origin(&self, path: &str) -> Origin {
        // An installed copy of a file stands for it.
        let path = path.rsplit("/site-packages/").next().unwrap_or(path).trim_start_matches("./");
        let in_module =
            self.go_module.as_ref().and_then(|name| Path::new(path).strip_prefix(name).ok());
        // Without a sandbox, a cached build was made in another job's folder.
        let in_other = path.split_once("/live/src/").map(|(_, rest)| Path::new(rest));
        let within = Path::new(path).strip_prefix(&self.checkout).ok().or(in_other).or(in_module);
        let Some(plain) = without_dots(within.unwrap_or(Path::new(path))) else {
            return Origin::Library;
        };
        let named = self.files.get(last_part(&plain)).into_iter().flatten();
        let fits = |file: &&String| match within {
            Some(_) => **file == plain,
            None => Path::new(file).ends_with(&plain),
        };
        match named.filter(fits).min_by_key(|file| file.len()) {
            Some(file) => Origin::File(file.clone()),
            // benchbot's own sampling scripts are in this folder.
            None if plain.starts_with(".git/") => Origin::Library,
            None if within.is_some() && !is_dependency(Path::new(&plain)) => Origin::Generated,
            None => Origin::Library,
        }
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// None for a path that is empty or leads outside.
fn without_dots(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => parts.push(name.to_str()?),
            Component::ParentDir => _ = parts.pop()?,
            Component::CurDir => {}
            _ => return None,
        }
    }
    (!parts.is_empty()).then(|| parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_the_projects_under_each_name_that_tools_give_it() {
        let files =
            ["cart.c", "proc.go", "src/shop/cart.py", "src/main/java/shop/Cart.java", "vendor/z.c"];
        let project =
            Project::new(Path::new("/work"), files.into_iter(), Some("example.org/shop".into()));
        let file = |name: &str| Origin::File(name.to_owned());
        for (path, origin) in [
            ("/work/build/../cart.c", file("cart.c")),
            ("./cart.c", file("cart.c")),
            ("/jobs/1/live/src/cart.c", file("cart.c")),
            ("./example.org/shop/proc.go", file("proc.go")),
            ("/work/.venv/lib/site-packages/shop/cart.py", file("src/shop/cart.py")),
            ("shop/Cart.java", file("src/main/java/shop/Cart.java")),
            ("/work/dist/cart.js", Origin::Generated),
            ("/work/.git/benchbot/sample.cjs", Origin::Library),
            ("runtime/proc.go", Origin::Library),
            ("/usr/include/cart.c", Origin::Library),
            ("/work/../other/cart.c", Origin::Library),
            ("/work/vendor/z.c", Origin::Library),
            ("/work/.venv/lib/site-packages/other/cart.py", Origin::Library),
            ("", Origin::Library),
        ] {
            assert_eq!(project.origin(path), origin, "{path}");
        }
    }
}
