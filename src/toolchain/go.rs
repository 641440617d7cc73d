//! Go.

/// The variables that change what Go builds. Other names that start with `GO` are not Go's.
pub const BUILD_VARIABLES: [&str; 9] = [
    "GOAMD64",
    "GOARCH",
    "GOARM64",
    "GOENV",
    "GOEXPERIMENT",
    "GOOS",
    "GOROOT",
    "GOTOOLCHAIN",
    "GOWORK",
];

/// Names the folder that `go install` writes to.
pub const INSTALL_VARIABLE: &str = "GOBIN";
