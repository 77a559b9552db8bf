//! Black-box tests of the binary that need nothing installed.

mod workspace;
