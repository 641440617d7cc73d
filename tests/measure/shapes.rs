//! Builds as real projects have them, each with a slowdown that must be found.
