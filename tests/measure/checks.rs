//! Each side runs its own code, and each shortcut agrees with the plain command.
