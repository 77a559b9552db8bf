//! The messages of the plugin protocol, with only the fields that we use.
//!
//! Protocols 5 and 6 number these fields alike, but for the end of an attribute's schema: see [`schema`].

/// Declares protobuf messages, one field a line.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $ty:ty = ($($encoding:tt)*),)* })*) => {$(
        $(#[$doc])*
        #[derive(PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($encoding)*)] pub $field: $ty,)*
        }
    )*};
}

pub mod actions;
pub mod calls;
mod method;
pub mod schema;
mod values;

pub use method::{Method, Protocol};
pub use values::{Deferred, Diagnostic, Dynamic, Identity, Path, Timestamp, remote};

/// The most that a provider accepts in one message. gRPC's default of 4 MiB is less than the AWS schema.
pub const MAX_MESSAGE_BYTES: usize = 256 << 20;
