//! The functions at an address, by the names that their source gives them.

use std::path::Path;
use std::sync::LazyLock;

use addr2line::Loader;
use cpp_demangle::DemangleOptions;
use regex::Regex;

use crate::toolchain;
use crate::toolchain::profile::RawFrame;

pub struct Symbols {
    loader: Option<Loader>,
    /// Shown for code that has no symbol.
    file_name: String,
}

impl Symbols {
    pub fn open(file: &Path) -> Symbols {
        // Our copy of a test program is named for its contents, so its name differs between the sides.
        let is_kept = file.parent().is_some_and(|folder| folder.ends_with("benchbot/programs"));
        let name = if is_kept {
            "test program".into()
        } else {
            file.file_name().unwrap_or_default().to_string_lossy()
        };
        let file_name = format!("[{}]", name.trim_matches(['[', ']']));
        Symbols { loader: Loader::new(file).ok(), file_name }
    }

    /// At least one: the innermost first, and then each into which it was inlined.
    pub fn at(&self, address: u64) -> Vec<RawFrame> {
        let unnamed = || {
            let symbol = self.loader.as_ref().and_then(|loader| loader.find_symbol(address));
            symbol.map_or(self.file_name.clone(), demangle)
        };
        let mut found = self.loader.as_ref().and_then(|loader| loader.find_frames(address).ok());
        let frames = std::iter::from_fn(|| found.as_mut()?.next().ok()?).map(|frame| {
            let name = frame.function.as_ref().and_then(|name| name.raw_name().ok());
            let (path, line) = frame.location.map(|at| (at.file, at.line)).unwrap_or_default();
            let function = name.map_or_else(unnamed, |name| demangle(&name));
            RawFrame { function, path: path.unwrap_or_default().to_owned(), line }
        });
        let mut frames: Vec<RawFrame> = frames.collect();
        if frames.is_empty() {
            frames.push(RawFrame { function: unnamed(), path: String::new(), line: None });
        }
        frames
    }
}

/// Without hashes or parameters, which would make one function two when its signature changes.
fn demangle(symbol: &str) -> String {
    // Rust's older names are valid in C++ too, and end in a hash.
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let cpp = || {
        let options = DemangleOptions::new().no_params().no_return_type();
        let symbol = symbol.split('.').next().filter(|name| name.starts_with("_Z"))?;
        cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
    };
    let cpp = || Some(cpp()?.trim_end_matches(" const").to_owned());
    rust.or_else(cpp).unwrap_or(symbol.to_owned())
}

/// A closure, or a part that a compiler split off, counts as the function that it is written in.
pub fn enclosing(function: &str) -> &str {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        let suffixes =
            Vec::from_iter(toolchain::all(|toolchain| toolchain.function_suffixes).copied());
        Regex::new(&format!("(?:{})+$", suffixes.join("|"))).expect("a valid pattern")
    });
    let Some(part) = PART.find(function) else { return function };
    // C++ names the function around a lambda with its parameters.
    let outer = function[..part.start()].trim_end_matches(" const");
    outer.strip_suffix(')').and_then(|call| call.rsplit_once('(')).map_or(outer, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_has_the_name_that_its_source_gives_it() {
        for (symbol, name) in [
            ("_ZN4shop5total28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "shop::total"),
            ("_RNvCs1234_4shop5total", "shop::total"),
            ("_ZN4shop4Cart5totalEPKci", "shop::Cart::total"),
            ("_ZN4shop4Cart5totalEPKci.cold", "shop::Cart::total"),
            ("_ZZNK4shop4Cart5totalEvENKUliE_clEi", "shop::Cart::total"),
            ("total.constprop.0.isra.0", "total"),
            ("example.org/shop.(*Cart).Total.func2.1", "example.org/shop.(*Cart).Total"),
            ("shop.Cart.total.<locals>.<listcomp>", "shop.Cart.total"),
            ("shop.Cart.part", "shop.Cart.part"),
            ("f", "f"),
        ] {
            assert_eq!(enclosing(&demangle(symbol)), name);
        }
    }
}
