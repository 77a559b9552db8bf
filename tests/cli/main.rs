//! Black-box tests of the binary that need nothing installed.

mod architecture;
mod lifecycle;
mod reads;
mod relations;
mod retries;
mod strategies;
mod workspace;
