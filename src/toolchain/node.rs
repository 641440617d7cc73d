//! Node.js, npm, pnpm and Yarn.

use super::profile::{RawFrame, Runtime};
use super::{Toolchain, in_home, user_cache, user_folder};

pub const NODE: Toolchain = Toolchain {
    name: "node",
    versions: &[(&["node", "npm", "npx", "pnpm", "yarn"], "echo node $(node --version)")],
    installation: Some(("node", "node -p 'path.resolve(process.execPath, `../..`)'")),
    launcher: None,
    code_extensions: &["cjs", "js", "mjs", "ts"],
    build_variables: &["NODE_ENV"],
    search_paths: &["NODE_PATH"],
    output_variables: &[],
    own_folders: |_, _| vec![],
    install_under: |prefix| vec![("npm_config_prefix", prefix.to_owned())],
    caches: || {
        vec![user_folder("npm_config_cache", ".npm"), user_cache("node"), user_cache("pnpm")]
    },
    settings: || vec![in_home(".npmrc")],
    credentials: &[".npmrc"],
    downloads: &[".local/share/pnpm/store", ".npm", ".yarn/berry/cache"],
    seed: None,
    linking: None,
    runtime: Some(Runtime {
        file: ("sample.cjs", include_str!("node/sample.cjs")),
        variables: &[("NODE_OPTIONS", "--require \"{folder}/sample.cjs\"", " ")],
        format: None,
    }),
    function_suffixes: &[],
};

const ANONYMOUS: &str = "(anonymous)";

/// Drops each anonymous function that runs inside a named one of the same file, which then gets its time.
pub fn without_callbacks(frames: Vec<RawFrame>) -> Vec<RawFrame> {
    let is_callback = |at: usize| {
        let is_around =
            |outer: &RawFrame| outer.path == frames[at].path && outer.function != ANONYMOUS;
        frames[at].function == ANONYMOUS && frames[at..].iter().any(is_around)
    };
    (0..frames.len()).filter(|at| !is_callback(*at)).map(|at| frames[at].clone()).collect()
}
