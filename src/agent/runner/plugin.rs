//! Putting a task's plugin where its harness will find it.

use std::path::Path;
use std::{fs, io};

use super::open_file;
use crate::model::Plugin;
use crate::toolchain::layouts::own_folder;

/// Gives the new value of the plugin's variable, which keeps the user's `own`.
pub fn install(plugin: &Plugin, checkout: &Path, own: Option<String>) -> io::Result<String> {
    let folder = own_folder(checkout).join("plugin");
    for (name, text) in &plugin.files {
        let file = folder.join(name);
        // Python would compile a file again that had been written again.
        if !open_file(&file).and_then(io::read_to_string).is_ok_and(|old| old == *text) {
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::remove_file(&file).ok();
            fs::write(file, text)?;
        }
    }
    let ours = plugin.entry.replace("{folder}", &folder.to_string_lossy());
    Ok(match own.filter(|own| !own.is_empty()) {
        Some(own) => format!("{own}{}{ours}", plugin.separator),
        None => ours,
    })
}
