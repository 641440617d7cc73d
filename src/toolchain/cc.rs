//! GCC, Clang and their linkers.
